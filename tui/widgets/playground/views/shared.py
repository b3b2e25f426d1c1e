"""What several views have in common: a tab, an input, or a choice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from tx_tui.engine.runs.queries import ModelInfo
from tx_tui.tui.widgets.playground.field import Inputs

_T = TypeVar("_T")


class TabSpec(NamedTuple):
    """A tab. Views that give the same place share one, and the first of them names it."""

    place: int
    title: str
    short_title: str


class InputSpec(NamedTuple):
    """An input. Views that give the same name share one, and the first of them sets it up."""

    name: str
    prompt: str
    opening: Callable[[ModelInfo], tuple[str, str | None]] = lambda _: ("", None)
    """Returns the text to open with, and its true answer."""
    has_lines: bool = False


MAIN = 10
"""The place of the tab for what a model was trained to do."""
EMBEDDINGS = TabSpec(20, "Embeddings", "Emb")
ATTENTION = TabSpec(30, "Attention", "Attn")
STUDY = TabSpec(60, "Study", "Study")

SENTENCE = InputSpec("sentence", "a sentence", lambda model: (model.text, model.truth))


@dataclass
class Shared:
    """The state that the views of one playground share."""

    model: ModelInfo
    _inputs: dict[str, Inputs] = field(default_factory=dict)
    _choices: dict[type, Any] = field(default_factory=dict)

    def inputs(self, spec: InputSpec) -> Inputs:
        if spec.name not in self._inputs:
            self._inputs[spec.name] = Inputs(spec.prompt, has_lines=spec.has_lines)
            self._inputs[spec.name].enter(*spec.opening(self.model))
        return self._inputs[spec.name]

    def choice(self, kind: type[_T]) -> _T:
        """Returns the playground's one instance of `kind`."""
        return cast(_T, self._choices.setdefault(kind, kind()))
