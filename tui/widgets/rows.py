"""A list to choose from, whose rows line up in columns and never wrap."""

from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from tx_tui.tui.shell.phrases import joined

_GAP = 2
_NARROWEST = 12


class Row(NamedTuple):
    cells: Sequence[Content]
    """The row's cells.

    If the last is the one that stretches, it takes the missing ones' room too.
    """
    below: Content | None = None
    """A second line, which starts under the cell that stretches."""


class Rows(OptionList):
    def __init__(self, *, stretch: int = 0, right: Collection[int] = ()) -> None:
        """Column `stretch` takes the room that is left; those in `right` align to the right."""
        super().__init__(markup=False)
        self._stretch = stretch
        self._right = right
        self._rows: Mapping[str, Row | Content] = {}

    @property
    def chosen(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def choose(self, key: str) -> None:
        self.highlighted = self.get_option_index(key)

    def show(self, rows: Mapping[str, Row | Content]) -> None:
        """Shows rows, and bare `Content` as headings.

        The cursor keeps its row; only changes are drawn.
        """
        self._rows = rows
        lines = dict(zip(rows, self._lay_out(), strict=True))
        if list(lines) == [option.id for option in self.options]:
            for option, (key, line) in zip(self.options, lines.items(), strict=True):
                if not (isinstance(option.prompt, Content) and option.prompt.is_same(line)):
                    self.replace_option_prompt(key, line)
            return
        chosen, place = self.chosen, self.highlighted or 0
        self.set_options(
            Option(line, id=key, disabled=isinstance(rows[key], Content))
            for key, line in lines.items()
        )
        self.highlighted = self.get_option_index(chosen) if chosen and chosen in lines else place

    def action_page_up(self) -> None:
        if self.scrollable_content_region.area:  # with no room there are no lines to page through
            super().action_page_up()  # type: ignore[no-untyped-call]

    def action_page_down(self) -> None:
        if self.scrollable_content_region.area:
            super().action_page_down()  # type: ignore[no-untyped-call]

    def on_resize(self) -> None:
        self.show(self._rows)

    def _lay_out(self) -> list[Content]:
        rows = list(self._rows.values())
        if not (cells := [row.cells for row in rows if isinstance(row, Row)]):
            return [row for row in rows if isinstance(row, Content)]
        columns = zip_longest(*cells, fillvalue=Content())
        widths = [max(cell.cell_length for cell in column) for column in columns]
        others = sum(widths) - widths[self._stretch] + _GAP * (len(widths) - 1)
        # Unlike `size`, the outer size is kept while another panel is maximised.
        room = self.outer_size.width - self.gutter.width - self.styles.scrollbar_size_vertical
        widths[self._stretch] = max(room - others, _NARROWEST)
        return [self._line(row, widths) if isinstance(row, Row) else row for row in rows]

    def _line(self, row: Row, widths: list[int]) -> Content:
        if missing := widths[len(row.cells) :]:
            last = len(row.cells) - 1
            widths = [*widths[:last], widths[last] + sum(missing) + _GAP * len(missing)]
        line = joined(
            " " * _GAP,
            (
                cell.pad_left(width - cell.cell_length)
                if column in self._right
                else cell.truncate(width, ellipsis=True, pad=True)
                for column, (cell, width) in enumerate(zip(row.cells, widths, strict=True))
            ),
        )
        if row.below is None:
            return line
        indent = sum(width + _GAP for width in widths[: self._stretch]) or _GAP
        return joined("\n", [line, row.below.pad_left(indent)])
