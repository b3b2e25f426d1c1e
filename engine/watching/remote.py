"""Questions to a watched script from another process. This side imports no torch."""

import copy
import time
from collections.abc import Sequence
from typing import NoReturn, Self, TypeVar

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.queries import Answer, Head, Query, Question, Refusal, Reply

_AnswerT = TypeVar("_AnswerT")

NO_MODEL = (
    "This script offers no model to question now. Give `watch` a `generate` function, or a "
    "transformers language model and its tokenizer."
)
_POLL_SECONDS = 0.005
_PATIENCE_SECONDS = 600


class RemoteAnswerer:
    """Stands in for an `Answerer`. The script answers at its next `log`."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self.off: tuple[Head, ...] = ()
        self.capabilities = self._expect(queries.Introduce(), queries.ModelInfo).capabilities

    def without(self, off: Sequence[Head]) -> Self:
        other = copy.copy(self)
        other.off = (*self.off, *off)
        other._expect(queries.Introduce(), queries.ModelInfo)  # refuses a head that isn't there
        return other

    def answer(self, query: Query, step: int | None = None, progress: object = None) -> Answer:
        from tx_tui.engine.hosting.serving.client import QueryClient

        query = queries.Without(self.off, query) if self.off else query
        client, replies = QueryClient(self._run), list[Reply]()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        try:
            client.ask(Question("call", query), replies.append)
            while not replies and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                client.poll()
        finally:
            client.close()
        late = Refusal("The script has not called `log` for ten minutes. Ask again when it does.")
        return replies[0].answer if replies else late

    def translate_lines(self, lines: Sequence[str], beam: int = 1) -> list[str]:
        def translate(line: str) -> str:
            return (
                self._expect(queries.Translate(line, beam), queries.Translated).hypotheses[0].text
            )

        return [translate(line) if line.strip() else "" for line in lines]

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UserError(
            f"Run {self._run.name!r} is a script, which answers only single questions as it "
            "trains. For this, name a transformers folder that it saved."
        )

    def _expect(self, query: Query, expected: type[_AnswerT]) -> _AnswerT:
        answer = self.answer(query)
        if isinstance(answer, Refusal):
            raise UserError(answer.reason)
        assert isinstance(answer, expected)
        return answer
