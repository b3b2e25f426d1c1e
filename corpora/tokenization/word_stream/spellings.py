"""How a corpus spells the words that a model folds: `velim` for `uelim`, `Caesar` for `caesar`."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from tx_tui.corpora.tokenization import greek
from tx_tui.corpora.tokenization.tokenizer import Rules

_WORD = re.compile(r"[^\W\d_]+")
_NAME_SHARE = 0.9  # other words have capitals too, at the start of a sentence


def usual_spellings(texts: Iterable[str], rules: Rules) -> dict[str, str]:
    """Maps a word's one form to its commonest spelling, where the two differ."""
    if not (rules.lowercase or rules.fold_spelling or rules.fold_accents):
        return {}
    written: Counter[str] = Counter()
    for text in texts:
        text = greek.one_form(text) if rules.one_greek else text
        written.update(_WORD.findall(unicodedata.normalize("NFC", text)))
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in written.items():
        forms[rules.normalize(spelling)][spelling] = count
    usual = {form: _usual(spellings, rules.lowercase) for form, spellings in forms.items()}
    return {form: spelling for form, spelling in usual.items() if spelling != form}


def _usual(spellings: Counter[str], ignores_case: bool) -> str:
    if not ignores_case:
        return spellings.most_common(1)[0][0]
    small: Counter[str] = Counter()
    for spelling, count in spellings.items():
        # In capitals, V is the vowel too, so any other spelling counts for more.
        small[spelling.lower()] += count * (1 if spelling.isupper() else spellings.total())
    ((usual, _),) = small.most_common(1)
    capitals = sum(count for each, count in spellings.items() if each[0].isupper())
    is_name = capitals >= max(2, _NAME_SHARE * spellings.total()) and len(usual) > 1
    return usual.capitalize() if is_name and not all(map(str.isupper, spellings)) else usual
