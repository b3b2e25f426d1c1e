"""Tagged words as CoNLL-U."""

from collections.abc import Collection, Iterator, Sequence

from tx_tui.corpora.labelled import is_iob
from tx_tui.corpora.readers.text.tagged import CONLLU_COLUMNS

_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


def column_for(labels: Collection[str]) -> str:
    """Chooses the CoNLL-U column for a tag set. Names go into MISC, and unknown sets into XPOS."""
    if set(labels) <= set(_UPOS.split()):
        return "upos"
    if all("=" in label or label == "_" for label in labels):
        return "feats"
    if {"root", "punct"} <= set(labels):
        return "deprel"
    return "misc" if is_iob(labels) else "xpos"


def sentence_rows(
    name: str, text: str, words: Sequence[tuple[str, str]], column: str
) -> Iterator[list[str]]:
    """Takes the words of `text` with their tags, and yields the cells of each line."""
    yield [f"# sent_id = {'_'.join(name.split())}"]
    yield [f"# text = {' '.join(text.split())}"]
    end = 0
    for number, (word, label) in enumerate(words, 1):
        end = max(end, text.find(word, end)) + len(word)
        remarks = [f"NE={label}"] if column == "misc" else []
        remarks += ["SpaceAfter=No"] if text[end : end + 1].strip() else []
        cells = {column: label, "id": str(number), "form": word, "misc": "|".join(remarks)}
        yield [cells.get(each) or "_" for each in CONLLU_COLUMNS]
    yield []
