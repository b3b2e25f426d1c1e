"""Where else a phrase is written."""

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.leiden.detection import has_marks
from tx_tui.corpora.leiden.gaps import Edition
from tx_tui.corpora.leiden.grammar import read
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.supplements import unbracketed
from tx_tui.corpora.tokenization.words import TYPED_MASK
from tx_tui.engine.probes.adapters.base import Context, MaskedLM
from tx_tui.engine.probes.library.search import Matches, quote, search
from tx_tui.engine.probes.limits import check_count, check_size, check_text
from tx_tui.engine.probes.masks.evidence import open_library
from tx_tui.engine.probes.masks.work import Work
from tx_tui.engine.runs.queries import Find, Found

MAX_PASSAGES = 100_000
MAX_WORDS = 200

_SHOWN_WORDS = 12  # on either side


@MaskedLM.answers(Find)
def find(model: MaskedLM, query: Find, context: Context) -> Found:
    check_count("The number of passages", query.top, MAX_PASSAGES)
    check_text(query.text, query.near)
    library = open_library(model.lexicon, query.library, context)
    if query.studied:
        text = query.studied.text
        if source := query.studied.source:
            text = Work.read(DataSpec(source=source), context.progress).text
        library = library.apart_from(library.ids(text))
    keys = [key for key in library.keys(_phrase(query.text)) if key]
    check_size(len(keys), "words", MAX_WORDS)
    if query.text.strip() and not keys:
        raise UserError("There is no word to look for. Type a word or a phrase.")
    near = [key for key in library.keys(unbracketed(query.near)) if key][:MAX_WORDS]
    matches = search(library, keys, query.top, near) if keys else Matches(0, 0, [])
    quoted = [quote(library.index, match, _SHOWN_WORDS) for match in matches.first]
    passages, marks = [each for each, _ in quoted], [spans for _, spans in quoted]
    return Found(matches.total, passages, marks, library.name, library.left_out, matches.unattested)


def _phrase(text: str) -> str:
    """Reads the editor's marks. A gap is refused, as the words around it are no phrase."""
    if not (has_marks(text) or TYPED_MASK.search(text)):
        return text
    if broken := Edition.of(text).words:
        raise UserError(
            f"Find can't look across the gap in {broken[0].typed}. Leave it out for similar "
            "passages, or fill it first with Restore."
        )
    return read(text)
