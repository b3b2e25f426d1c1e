"""The logit lens: a layer's vectors go straight to the final norm and the output layer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import nn

from tx_tui.engine.models.attention import pick
from tx_tui.engine.models.hooks import recording
from tx_tui.engine.probes.adapters.base import Context, ModelAdapter
from tx_tui.engine.probes.inside.prediction import prediction, predicts
from tx_tui.engine.probes.inside.taps import first_tensor, stacks
from tx_tui.engine.probes.limits import MAX_TOP, check_count
from tx_tui.engine.runs.queries.inside import Lens, Lensed


@ModelAdapter.answers(Lens, when=predicts)
def lens(model: ModelAdapter, query: Lens, _context: Context) -> Lensed:
    """Returns each layer's guesses. For an encoder-decoder, these are the decoder's layers."""
    top = query.top
    check_count("The number of guesses", top, MAX_TOP)
    *_, layers = stacks(model).values()
    guess = prediction(model, model.typed(query.text), query.place)
    own, _ = guess.likeliest(top)
    answer = next(iter(own), ())
    found = []
    for depth in range(len(layers) - 1):
        with _ending_at(layers, depth):
            found.append(guess.likeliest(top, answer))
    found.append((own, own[answer].p if own else 0.0))
    return Lensed(
        [list(candidates.values()) for candidates, _ in found],
        [p for _, p in found],
        guess.tokens,
        guess.at,
        guess.unknown,
    )


@contextmanager
def _ending_at(layers: Sequence[nn.Module], depth: int) -> Iterator[None]:
    """Makes the last layer hand on the vectors of layer `depth` in place of its own."""

    def replace(_layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Any:
        early = first_tensor(seen[depth])
        if early.dim() > first_tensor(output).dim():  # our BERT's last layer keeps only the masks
            early = pick(early, inputs[-1])
        return (early, *output[1:]) if isinstance(output, tuple | list) else early

    with recording({depth: layers[depth]}) as seen, layers[-1].register_forward_hook(replace):
        yield
