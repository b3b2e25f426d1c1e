"""Why a run failed, and warnings about its health. Takes no room while all is well."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.widgets import Static

from tx_tui.engine.logs.health import HealthWarning
from tx_tui.engine.runs.status import Status
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.shell.phrases import joined, muted, plain

if TYPE_CHECKING:
    from tx_tui.engine.logs.formats.printed.shapes import ShapeReport

SHOW_SHAPES = Keyless("shapes", "Printed lines: explain what was read from each")


def unread(shapes: "Sequence[ShapeReport] | None") -> list[str]:
    if not shapes:
        return []
    from tx_tui.engine.logs.formats.printed.shapes import unread_notes

    return unread_notes(shapes, "Ctrl+P: Printed lines")


class Notices(Static):
    def __init__(self) -> None:
        super().__init__()
        self.display = False

    def show(
        self, status: Status, warnings: Sequence[HealthWarning], notes: Sequence[str] = ()
    ) -> None:
        lines = [plain(f"! {warning.text}", "$warning") for warning in warnings]
        if status.cause and not status.live:
            # A run that diverged needs no warning that it did.
            lines = [plain(f"✗ {status.cause}", "$error"), *([] if status.diverged else lines)]
        lines += [muted(note) for note in notes]
        if (text := joined("\n", lines)).plain != str(self.content):
            self.display = bool(lines)
            self.update(text)
