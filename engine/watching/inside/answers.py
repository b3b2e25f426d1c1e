"""Answers questions to a script: with its own `generate` function, or with its model."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.common.signs import unshow_spaces
from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries import Answer, Generate, Introduce, ModelInfo, Query, Refusal
from tx_tui.engine.watching.inside.undisturbed import undisturbed
from tx_tui.engine.watching.remote import NO_MODEL
from tx_tui.engine.watching.texts import storable

if TYPE_CHECKING:
    from tx_tui.engine.watching.inside.live_model import LiveModel

Writer = Callable[[str], str]

_ONLY_WRITING = ModelInfo((Introduce.__name__, Generate.__name__), "The", None, "", (), "decoder")
_ONLY_WRITES = "This script answers through its `generate` function alone. Use `tx-tui generate`."


class ScriptAnswers:
    def __init__(self, model: Any, tokenizer: Any, generate: Writer | None) -> None:
        self.live: LiveModel | None = None
        if model is not None:
            from tx_tui.engine.watching.inside import live_model  # it imports torch

            self.live = live_model.LiveModel(model, tokenizer)
        self.module = self.live.module if self.live else None
        self._generate = generate
        self._model_obstacle = self.live.obstacle if self.live else NO_MODEL
        self.obstacle = self._model_obstacle
        """Why nothing can be asked."""
        if generate is not None and self.obstacle == NO_MODEL:
            self.obstacle, self._model_obstacle = "", _ONLY_WRITES

    def answer(self, query: Query) -> Answer:
        if self.obstacle:
            return Refusal(self.obstacle)
        try:
            return self._answer(query)
        except UserError as error:
            return Refusal(str(error))
        except ModuleNotFoundError as error:
            package = printable(error.name or "a package").partition(".")[0]
            return Refusal(f"This needs {package}. Install it in the script's environment.")
        except Exception as error:  # a stranger's model can fail in any way
            cause = printable(f"{type(error).__name__}: {error}")[:200]
            return Refusal(f"The model failed on this question ({cause}). Try another.")

    def _answer(self, query: Query) -> Answer:
        if self._generate is not None and isinstance(query, Generate):
            return self._write(self._generate, query)
        if self.live and not self._model_obstacle:
            answer = self.live.answer(query)
            if self._generate and isinstance(answer, ModelInfo) and not answer.answers(Generate):
                return replace(answer, capabilities=(*answer.capabilities, Generate.__name__))
            return answer
        return _ONLY_WRITING if isinstance(query, Introduce) else Refusal(self._model_obstacle)

    def _write(self, generate: Writer, query: Generate) -> queries.Generated:
        """Calls the script's `generate`.

        Each character becomes a token, with its code point for an id.
        """
        prompt = unshow_spaces(query.text) + "".join(map(chr, query.written))
        started = time.perf_counter()
        with undisturbed(self.module, query.seed):
            text = generate(prompt)
        if not isinstance(text, str):
            raise UserError(f"`generate` returned a {type(text).__name__}. It must return text.")
        tokens = [
            queries.WrittenToken(queries.Choice(ord(character), character, 1.0, 1.0), [])
            for character in storable(text.removeprefix(prompt))
        ]
        return queries.Generated(tokens, True, time.perf_counter() - started, [], is_opaque=True)
