"""Answers viewers' questions with the live model."""

from contextlib import suppress
from functools import cached_property

import torch

from tx_tui.corpora.errors import UserError
from tx_tui.engine.probes.answering import Answerer
from tx_tui.engine.runs.inbox.mailbox import Mailbox
from tx_tui.engine.runs.queries import Answer, Query, Refusal, Reply
from tx_tui.engine.training.trainer import Trainer


class QueryHandler:
    def __init__(self, trainer: Trainer, mailbox: Mailbox) -> None:
        self._trainer, self._mailbox = trainer, mailbox

    def answer_questions(self, step: int) -> None:
        for address, question in self._mailbox.take_questions():
            answer = self._answer(question.query, step)
            with suppress(UserError):  # a reply that can't be written must not end the run
                self._mailbox.reply(address, Reply(question, answer, step))

    def _answer(self, query: Query, step: int) -> Answer:
        trainer = self._trainer
        try:
            # A question can come in the middle of a validation, which runs in lower precision.
            with trainer.reading(), torch.autocast(trainer.hardware.device.type, enabled=False):
                return self._answerer.answer(query, step)
        except Exception as error:  # nor must any question
            return Refusal(f"That question failed ({type(error).__name__}). Try a shorter one.")

    @cached_property
    def _answerer(self) -> Answerer:
        return self._trainer.task.answerer(self._trainer.model)
