"""Translating a text of any length, with the model's confidence in each word."""

import heapq
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, islice, product

from tx_tui.corpora.errors import UserError
from tx_tui.engine.models.decoding import Decoded
from tx_tui.engine.probes.adapters.base import Context, Seq2Seq
from tx_tui.engine.probes.limits import (
    MAX_BEAM,
    MAX_TRANSLATED_TOKENS,
    check_count,
    check_size,
)
from tx_tui.engine.runs.queries import Candidate, Hypothesis, Translate, Translated

_SENTENCE_END = re.compile(r"(?<=[.!?…;؟।]) |(?<=[.!?][\"”“»')]) |(?<=[。！？])")


@Seq2Seq.answers(Translate)
def translate(model: Seq2Seq, query: Translate, _: Context) -> Translated:
    text, beam = model.typed(query.text), query.beam
    reference = model.typed(query.reference or "")
    check_count("The beam", beam, MAX_BEAM)
    rows = _sentences(model, text)
    check_size(sum(map(len, rows)), "tokens", MAX_TRANSLATED_TOKENS)
    # The best ways to choose one translation for each sentence, by the sum of their scores.
    choices: list[tuple[Decoded, ...]] = [()]
    for found in model.translations(rows, beam):
        longer = ((*choice, decoded) for choice, decoded in product(choices, found))
        choices = heapq.nlargest(beam, longer, key=_score)

    words = {id(each): _confidences(model, each) for each in _distinct(choices)}
    hypotheses: dict[str, Hypothesis] = {}
    for choice in choices:
        joined = [word for decoded in choice for word in words[id(decoded)]]
        written = " ".join(word.token for word in joined)
        finished = all(decoded.finished for decoded in choice)
        # Different pieces can spell the same words.
        hypotheses.setdefault(written, Hypothesis(written, _score(choice), joined, finished))
    best = next(iter(hypotheses))
    chrf = _chrf(best, reference) if reference else None
    unknown = model.lexicon.unknown(model.words(text))
    return Translated(list(hypotheses.values()), chrf, unknown, _note(model, text, rows))


def translate_lines(model: Seq2Seq, lines: Sequence[str], beam: int) -> list[str]:
    check_count("The beam", beam, MAX_BEAM)
    sources = []
    for number, line in enumerate(lines, 1):
        try:
            sources.append(_sentences(model, model.typed(line)))
        except UserError as error:
            raise UserError(f"Line {number}: {error}") from None
    found = model.translations(list(chain.from_iterable(sources)), beam)
    written = (model.decode(best.ids) for best, *_ in found)
    return [" ".join(filter(None, islice(written, len(rows)))) for rows in sources]


def _sentences(model: Seq2Seq, text: str) -> list[list[int]]:
    """One row for a text of a length that the model is used to, or else one for each sentence."""
    instruction, text = model.instruction(text)
    parts = [text] if len(model.encode(text)) <= model.usual_length else _SENTENCE_END.split(text)
    rows = [model.encode(instruction + part) for part in parts if part.strip()]
    if (longest := max(map(len, rows), default=0)) > model.context:
        raise UserError(
            f"A sentence has {longest:,} tokens, and this model reads {model.context:,}. "
            "Break it up with full stops."
        )
    return rows


def _note(model: Seq2Seq, text: str, rows: Sequence[list[int]]) -> str:
    instruction, _ = model.instruction(text)
    notes = []
    if rows and not text.startswith(instruction):
        notes.append(f"Read as “{instruction}…”; begin with another such task to change it.")
    if len(rows) > 1:
        notes.append(f"Translated as {len(rows)} sentences, one by one.")
    elif rows and len(rows[0]) > model.usual_length:
        notes.append(f"{len(rows[0])} tokens; this model is used to {model.usual_length} at most.")
    return " ".join(notes)


def _score(choice: Sequence[Decoded]) -> float:
    return sum(decoded.score for decoded in choice) / max(1, len(choice))


def _distinct(choices: Sequence[Sequence[Decoded]]) -> list[Decoded]:
    return list({id(decoded): decoded for choice in choices for decoded in choice}.values())


def _confidences(model: Seq2Seq, decoded: Decoded) -> list[Candidate]:
    """Gives each word its probability, which is the product of its tokens'."""
    words = model.decode(decoded.ids).split()
    if not words:
        return []
    ends = list(accumulate(map(len, words)))
    log_probs = [0.0] * len(words)
    for index in range(len(decoded.ids)):
        before = sum(map(len, model.decode(decoded.ids[:index]).split()))
        log_probs[min(bisect_right(ends, before), len(words) - 1)] += decoded.log_probs[index]
    return list(map(Candidate, words, map(math.exp, log_probs)))


def _chrf(text: str, reference: str) -> float:
    from sacrebleu.metrics.chrf import CHRF  # the light client does without it

    return float(CHRF().sentence_score(text, [reference]).score)
