"""`steps`, `lens`, `heads` and `--without`."""

import pytest

from tx_tui.engine import load


def test_eval_and_the_questions_go_without_heads(tx, trained):
    name = trained("copier")
    ranked = tx("heads", name, "--rank", "--json").json()["heads"]
    assert [each["rise"] for each in ranked] == sorted(each["rise"] for each in ranked)[::-1]
    cross = ",".join(each["head"][6:] for each in ranked if each["head"].startswith("cross."))
    whole = tx("eval", name, "--json", "--beam", 1).json()
    blind = tx("eval", name, "--json", "--beam", 1, "--without", cross).json()
    assert blind["exact"] == 0 < whole["exact"] and blind["loss"] > whole["loss"]
    # A decoder that can't read its source writes the same for any.
    assert len({*load(name).without(cross).translate(["3 5 7", "8 2 4"])}) == 1
    lenses = (tx("lens", name, text, "--without", cross).out for text in ("3 5 7", "8 2 4"))
    assert len({*lenses}) == 1


def test_the_last_layers_lens_is_what_fill_mask_answers(tx, trained):
    asked = trained("fable"), "the [MASK] and the [MASK]", "--top", 3, "--json"
    assert tx("lens", *asked).json()["layers"][-1] == [
        pytest.approx(guess) for guess in tx("fill-mask", *asked).json()["masks"][0]
    ]


def test_steps_shows_the_mask_in_text_and_in_json(tx, trained):
    asked = "steps", trained("copier"), "3 5 7", "--head", "decoder.1.1"
    masked = next(s for s in tx(*asked, "--json").json()["stages"] if s["name"] == "Masked scores")
    assert masked["values"][0][1] is None and "-inf" in tx(*asked).out
