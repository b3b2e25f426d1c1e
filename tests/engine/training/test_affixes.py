import copy

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tx_tui.engine.config.schema import TrainConfig
from tx_tui.engine.models.affixes import Affixes
from tx_tui.engine.training.optimizer import Optimizer

CPU = torch.device("cpu")


def sharing(tokens):
    """[tokens, tokens]: how many affixes two tokens have in common."""
    affixes = Affixes(tokens, CPU)
    return affixes.sum_by_token(affixes.sum_by_affix(torch.eye(len(tokens))))


def test_tokens_share_stems_and_endings_but_a_words_end_is_not_a_pieces():
    amicus, amici, dominus, piece, special = sharing(
        ["amicus</w>", "amici</w>", "dominus</w>", "plus", ""]
    ).tolist()
    assert amicus == [4, 2, 2, 0, 0]  # ami-, amic-; -s, -us
    assert (amici[2], dominus[1]) == (0, 0)
    assert not any(piece + special)


@given(st.lists(st.text("ab", max_size=6), min_size=1, max_size=8), st.floats(0.1, 0.9))
def test_the_update_is_that_of_a_vector_for_each_token_plus_one_for_each_affix(tokens, share):
    train = TrainConfig(steps=1, batch_size=1, lr=1, affix_share=share, eps=1e-3)
    model = nn.ModuleDict({"embedding": nn.Embedding(len(tokens), 3)})
    ours = Optimizer(model, train, torch.float32, tokens)

    cuts = slice(-1, None), slice(-2, None), slice(-3, None), slice(3), slice(4), slice(5)
    letters = 1, 2, 3, 3, 4, 5
    columns = [
        [len(token) >= n and token[cut] == affix for token in tokens]
        for cut, n in zip(cuts, letters, strict=True)
        for affix in sorted({token[cut] for token in tokens})
    ]
    bears = (
        torch.tensor([each for each in columns if sum(each) > 1]).view(-1, len(tokens)).T.float()
    )
    own = copy.deepcopy(model.embedding.weight)
    shared = nn.Parameter(torch.zeros(bears.shape[1], 3))
    groups = [{"params": own, "lr": 0.1 * (1 - share)}, {"params": shared, "lr": 0.1 * share}]
    stock = torch.optim.Adam(groups, betas=(0.9, 0.98), eps=1e-3)

    for gradient in torch.randn(3, len(tokens), 3, generator=torch.Generator().manual_seed(0)):
        model.embedding.weight.grad = gradient
        ours.step(0.1)
        stock.zero_grad()
        (own + bears @ shared).backward(gradient)
        stock.step()
    torch.testing.assert_close(model.embedding.weight, own + bears @ shared, atol=1e-4, rtol=1e-4)


def test_the_whole_table_decays_at_the_full_rate():
    train = TrainConfig(steps=1, batch_size=1, lr=1, affix_share=0.4, weight_decay=0.5)
    model = nn.ModuleDict({"embedding": nn.Embedding(2, 3)})
    before = model.embedding.weight.detach().clone()
    model.embedding.weight.grad = torch.zeros(2, 3)
    Optimizer(model, train, torch.float32, ["rosa", "rosae"]).step(0.1)
    torch.testing.assert_close(model.embedding.weight, before * (1 - 0.1 * 0.5))
