"""Which metrics a table of runs shows, which way each is better, and which one ranks the runs."""

import difflib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.metric_words import words
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.scores import Direction, Score, direction_of
from tx_tui.engine.config.specs import TaskSpec
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import Role, is_held_out, is_whole_loss, role, with_role

VAL_LOSS, TRAIN_LOSS = "val loss", "train loss"
"""These two columns show each run's main loss of that kind, whatever its tool calls it."""
_LOSSES: dict[str, Role] = {VAL_LOSS: "val loss", TRAIN_LOSS: "train loss"}
_MOST_SCORES = 6
_MOST_NAMED = 8
_TRAIN, _TEST = {"train", "training"}, {"test", "testing"}
_ONE_SIDED = {"precision", "recall", "sensitivity", "specificity"}  # a poor model can top each


def main_loss(history: History, kind: Role) -> str | None:
    """Picks a run's main loss of a kind.

    It prefers the whole loss to a part, then one not on test data, then the one logged most.
    """

    def doubt(name: str) -> tuple[bool, bool, int, int]:
        return not is_whole_loss(name), _is_test(name), -len(history.series[name]), len(name)

    return min(with_role(history.series, kind), key=doubt, default=None)


def _is_test(name: str) -> bool:
    return not _TEST.isdisjoint(words(name))


def spec_of(history: History) -> TaskSpec | None:
    """Returns a run's task. A script, another tool's log and a task not installed have none."""
    with suppress(UserError):
        if history.run and not history.run.script():
            return task_info(str(history.settings.get("task")))
    return None


def metric_of(history: History, column: str) -> str | None:
    """The name under which this run logs a column."""
    if column in _LOSSES:
        return main_loss(history, _LOSSES[column])
    return column if column in history.series else None


class Ranking:
    """Chooses a table's metrics. Each one's direction is the user's, the task's or its name's."""

    def __init__(self, histories: Sequence[History], asked: Sequence[Score] = ()) -> None:
        """`asked` are the user's choices, of which the last ranks the runs."""
        self._histories, self._asked = histories, asked
        specs = filter(None, map(spec_of, histories))
        self._declared = {spec.score: spec.ranking.direction for spec in specs}

    @property
    def chosen(self) -> dict[str, Direction | None]:
        """The user's columns, the one that ranks first."""
        chosen: dict[str, Direction | None] = {}
        for score in reversed(self._asked):
            if column := self._column_named(score.metric):
                chosen.setdefault(column, score.direction)
        return chosen

    def _column_named(self, typed: str) -> str | None:
        """Finds a typed column.

        Case and separators don't matter, and `acc` finds a validation's `acc`.
        """
        names, wanted = [*_LOSSES, *self.metrics()], words(typed)
        found = [name for name in names if name == typed]
        found += [name for name in names if words(name) == wanted]
        if not found:
            held_out = (name for name in names if is_held_out(name))
            ending = [name for name in held_out if words(name)[-len(wanted) :] == wanted]
            fewest = min((len(words(name)) for name in ending), default=0)
            found = sorted((name for name in ending if len(words(name)) == fewest), key=_is_test)
        if not found:
            return None
        having = [one for one in self._histories if found[0] in one.series]
        for loss in _LOSSES:
            if having and all(metric_of(one, loss) == found[0] for one in having):
                return loss
        return found[0] if any(metric_of(one, found[0]) for one in self._histories) else None

    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for one in self._histories for name in one.series))

    def of_training(self) -> set[str]:
        """The training metrics: those named so, or with a held-out twin, as `acc` has `val_acc`."""
        names = [TRAIN_LOSS, *self.metrics()]
        twins = {
            tuple(word for word in words(name) if not is_held_out(word))
            for name in filter(is_held_out, names)
        }
        return {
            name
            for name in names
            if not is_held_out(name) and (words(name) in twins or _TRAIN.intersection(words(name)))
        }

    def problem(self) -> str:
        """Why the runs can't be ranked as the user asked, if so."""
        if not self._asked:
            return ""
        typed = self._asked[-1].metric
        if not (column := self._column_named(typed)):
            names = sorted(self.metrics(), key=lambda name: not is_held_out(name))
            close = difflib.get_close_matches(typed, names, _MOST_NAMED) or names[:_MOST_NAMED]
            way_out = f"Choose from {', '.join(close)}." if close else "Nothing is logged yet."
            return f"No run has logged {typed!r} to rank by. {way_out}"
        if not dict(self.columns())[column]:
            return f"Which way is {typed} better? Rank by min:{typed} or max:{typed}."
        return ""

    def columns(self) -> list[Score]:
        """Returns the table's metrics. The first ranks the runs, if it has a direction."""
        counts, chosen, of_training = Counter[str](), self.chosen, self.of_training()
        for history in self._histories:
            losses = {column: metric_of(history, column) for column in _LOSSES}
            counts.update(column for column, name in losses.items() if name)
            counts.update(
                name
                for name in history.series
                if name not in losses.values() and (name in self._declared or _is_result(name))
            )

        def direction(name: str) -> Direction | None:
            return chosen.get(name) or self._declared.get(name) or direction_of(name)

        # A part of the loss, such as a detector's `val/box_loss`, judges less well than a score.
        is_part = not any(
            is_whole_loss(main_loss(one, "val loss") or "") for one in self._histories
        )

        def place(name: str) -> tuple[object, ...]:
            return (
                name in of_training,
                not direction(name),
                is_part and role(name) == "val loss",
                not is_held_out(name),
                _is_test(name),
                -counts[name],
                name not in self._declared,
                not _ONE_SIDED.isdisjoint(words(name)),
                role(name) == "val loss" and (1 if name == VAL_LOSS else 2),
            )

        ordered = sorted(counts, key=place)
        scores = [name for name in ordered if name not in _LOSSES][:_MOST_SCORES]
        first = [name for name in ordered[:1] if name != TRAIN_LOSS]
        names = dict.fromkeys([*chosen, *first, VAL_LOSS, *scores, TRAIN_LOSS])
        return [Score(name, direction(name)) for name in names if name in counts or name in chosen]


def _is_result(name: str) -> bool:
    return role(name) == "score" or (is_held_out(name) and role(name) in ("other", "val loss"))
