"""What Restore, Scan and Find share: a library, and the way to a word's parallels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from tx_tui.corpora.sources.reading import check_source
from tx_tui.corpora.spec import DataSpec
from tx_tui.engine.runs.queries import Studied
from tx_tui.tui.widgets.dialogs import Prompt
from tx_tui.tui.widgets.playground.views.base import A, View, key
from tx_tui.tui.widgets.playground.views.shared import InputSpec, Shared

PHRASE = InputSpec("phrase", "a word or a phrase", lambda model: (model.word, None))
PARALLELS_KEY = key(
    "p", "parallels", "Parallels", "Parallels: show where else this word is written"
)

_NEAR_WORDS = 5  # on either side


@dataclass
class Consulted:
    library: str = ""
    """The library's source. Without one, it is the training text."""
    phrase: str = ""
    """The last phrase whose parallels were asked for. The next two fields belong to it."""
    studied: Studied | None = None
    near: str = ""


class LibraryView(View[A]):
    BINDINGS = [key("l", "library", "Library", "Library: name the texts that count as evidence")]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._shared, self.consulted = shared, shared.choice(Consulted)
        self.library = ""

    def sync(self) -> None:
        if self.library != self.consulted.library:
            self.library, self.own.answer = self.consulted.library, None
            self.start_over()
        super().sync()

    def history_key(self) -> Hashable:
        return self.pin, self.library

    def action_library(self) -> None:
        def choose(source: str) -> None:
            if source:
                check_source(DataSpec(source=source), "texts")
            self.consulted.library = source
            self.post_message(self.Changed())

        text = (
            "Which texts count as evidence? Name a corpus such as latin, a file or a folder. "
            "It is indexed once. With no name, the training text counts."
        )
        self.app.push_screen(Prompt("Library", text, self.library, choose))

    def show_parallels(self, before: str, word: str, after: str, studied: Studied) -> None:
        phrases, consulted = self._shared.inputs(PHRASE), self.consulted
        phrases.enter(word)
        consulted.phrase, consulted.studied = phrases.pin.text, studied
        consulted.near = " ".join([*before.split()[-_NEAR_WORDS:], *after.split()[:_NEAR_WORDS]])
        self.post_message(self.Referred("Find"))


def library_phrase(library: str, left_out: Sequence[str]) -> str:
    """Names the evidence, as in `latin, without Pliny, Letters`."""
    if not library:
        return "the model alone"
    name = library if "://" in library else library.rstrip("/").rpartition("/")[2]
    if len(left_out) > 1:
        return f"{name}, without {len(left_out)} works"
    return ", without ".join([name, *left_out])
