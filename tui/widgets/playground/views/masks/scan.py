"""Which readings of a whole work look wrong?"""

from msgspec.structs import replace
from rich.text import Text

from tx_tui.corpora.common.atomic import write_atomically
from tx_tui.corpora.errors import UserError, os_errors
from tx_tui.corpora.supplements import unbracketed
from tx_tui.corpora.tokenization.words import MASK_WORD
from tx_tui.engine.probes.library.flags import (
    WEAK_FLAGS,
    Flags,
    entries,
    strength_phrase,
    worth_keeping,
)
from tx_tui.engine.probes.library.verdicts import Verdicts
from tx_tui.engine.runs.queries import FlaggedPassage, Query, Reply, Scan, Scanned, Studied, Verdict
from tx_tui.tui.shell.keys import Keyless
from tx_tui.tui.widgets.dialogs import Prompt, typed_path
from tx_tui.tui.widgets.playground.render.cells import label, picks, prose, shown, widest, window
from tx_tui.tui.widgets.playground.render.palette import ANCHOR, BOLD, CURSOR, Palette
from tx_tui.tui.widgets.playground.views.base import Side, key
from tx_tui.tui.widgets.playground.views.masks.library import (
    PARALLELS_KEY,
    LibraryView,
    library_phrase,
)
from tx_tui.tui.widgets.playground.views.masks.lists import end_of, in_context, in_full
from tx_tui.tui.widgets.playground.views.shared import STUDY, InputSpec, Shared

_SAVED_WIDTH = 140
_OPENED_WORDS = 20  # on either side
_INVITATION = (
    "Press i, and name a work to scan: a file, a folder, a URL or a name from the catalog. "
    "Each word is weighed against the library's words that differ from it by a letter."
)


class ScanView(LibraryView[Scanned]):
    NEEDS = Scan
    TAB = STUDY
    ORDER = 10
    INPUT = InputSpec("work", "a file, folder or corpus")
    TITLE = "Scan"
    CAPTIONS = (
        "Readings for which a near spelling is likelier: suggestions, not corrections",
        "Words with a likelier near spelling",
        "Suspect readings",
    )
    FOLLOWS = COMPARES = False
    HELP = """\
Scan. Name a work, and the model reads all of it. A word is flagged if one that differs by a letter
suits the passage and the library better. Most weak flags are only rare words. A spelling that the
work uses throughout is one entry, a habit. In another view the scan waits.

Up and Down choose a flag. w accepts it and x dismisses it, or takes that back; both are kept.
p finds the suggestion's parallels, Enter opens the passage among the guesses, and l chooses the
library. Ctrl+P exports the list, or scans again.
"""
    BINDINGS = [
        key("up", "move(-1)", "Previous flag", "Show the passage of the flag above"),
        key("down", "move(1)", "Next flag", "Show the passage of the flag below"),
        key("enter", "open", "Open passage", "See the model's guesses for the flagged word"),
        key("w", "judge('accepted')", "Accept", "Accept the suggestion, or take that back"),
        key("x", "judge('dismissed')", "Cross out", "Dismiss the flag, or take that back"),
        PARALLELS_KEY,
    ]
    KEYLESS = [
        Keyless("export", "Export the flags, as CSV or as an apparatus"),
        Keyless("again", "Scan the work again from its start"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._so_far = Scanned([], 0, 0)
        self._listed: list[FlaggedPassage] = []
        self._verdicts: Verdicts | None = None
        self._asked_step: int | None = None
        self._chosen = -1  # a flag's offset

    @property
    def cursor(self) -> int:
        """The row of the chosen flag, which stays chosen while later flags come in above it."""
        return next((at for at, each in enumerate(self._listed) if each.offset == self._chosen), 0)

    def start_over(self) -> None:
        self._so_far, self._listed, self._verdicts, self._chosen = Scanned([], 0, 0), [], None, -1
        self.own.answer = None

    def keys(self) -> tuple[tuple[str, str], ...]:
        of_flags = (("w", "accept"), ("x", "dismiss"), ("p", "parallels"), ("ctrl+p", "export"))
        return (*(of_flags if self._listed else ()), ("l", "library"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("open", "judge", "parallels", "export") or bool(self._listed)

    def question(self, side: Side[Scanned]) -> Query:
        return Scan(self.pin.text, self._so_far.done, self.library)

    def continuation(self, side: Side[Scanned]) -> Query | None:
        unfinished = side.answer is not None and side.answer.done < side.answer.total
        return self.question(side) if unfinished else None

    def take(self, side: Side[Scanned], reply: Reply) -> None:
        part, query, so_far = reply.answer, reply.question.query, self._so_far
        if isinstance(part, Scanned) and isinstance(query, Scan):
            verdicts = self._verdicts or Verdicts(part.source)
            if query.start and reply.question.step != self._asked_step:  # another one is replayed
                so_far = replace(part, flags=[], done=0)
            elif query.start == so_far.done:
                kept = worth_keeping(so_far.flags + part.flags, WEAK_FLAGS, verdicts)
                so_far = replace(part, flags=kept)
            if so_far.total and so_far.done != self._so_far.done:
                self._verdicts, self._listed = verdicts, entries(so_far.flags, verdicts)
            self._so_far, self._asked_step = so_far, reply.question.step
            if query.start == part.done and so_far.done:  # nothing was left to read
                reply = replace(reply, step=side.step)
            reply = replace(reply, answer=so_far)
        super().take(side, reply)

    def action_move(self, by: int) -> None:
        self.pick(self.cursor + by)

    def pick(self, index: int) -> None:
        if self._listed:
            self._chosen = self._listed[index % len(self._listed)].offset
            self.redraw()

    def action_again(self) -> None:
        self.start_over()
        self.post_message(self.Changed())

    def action_open(self) -> None:
        chosen = self._listed[self.cursor]
        before = unbracketed(chosen.before).split(" ")[-_OPENED_WORDS:]
        after = unbracketed(chosen.after).split(" ")[:_OPENED_WORDS]
        text = f"{' '.join(before)}{MASK_WORD}{' '.join(after)}"
        self.post_message(self.Opened(text, chosen.flag.word))

    def action_parallels(self) -> None:
        chosen, studied = self._listed[self.cursor], Studied(source=self.pin.text)
        self.show_parallels(chosen.before, chosen.flag.suggestion, chosen.after, studied)

    def action_judge(self, verdict: Verdict) -> None:
        """Accepts or dismisses a flag.

        It stays in its row, so that the verdict can be taken back.
        """
        assert self._verdicts
        at = self.cursor
        is_new = self._listed[at].flag.verdict != verdict
        try:
            self._verdicts.keep(self._listed[at], verdict if is_new else "")
        except UserError as error:
            self.notify(str(error), severity="error", markup=False)
        else:
            self._listed = list(map(self._verdicts.applied, self._listed))
            self.pick(min(at + is_new, len(self._listed) - 1))

    def action_export(self) -> None:
        def write(typed: str) -> None:
            path = typed_path(typed)
            if path.exists():
                raise UserError(f"{path} exists. Choose another name.")
            if path.suffix.lower() == ".csv":  # a spreadsheet needs the BOM to read Greek
                content = Flags(self._listed).csv.encode("utf-8-sig")
            else:
                content = Flags(self._listed).apparatus.encode()
            with os_errors(f"Could not write {path}", "Choose another place."):
                write_atomically(path, content)
            self.notify(f"The flags are in {path}.", markup=False)

        text = "A name that ends in .csv gets a table of all flags, and any other an apparatus."
        self.app.push_screen(Prompt("Export flags", text, "flags.csv", write))

    def draw(
        self, side: Side[Scanned], answer: Scanned, width: int, height: int, palette: Palette
    ) -> list[Text]:
        if not answer.total:
            return prose(_INVITATION, width, palette.muted)
        lines = [_progress(answer, len(self._listed), width, palette)]
        if not self._listed:
            return lines
        rows = max(1, min(len(self._listed), (height - 2) * 3 // 5))
        lines += _flags(self._listed, self.cursor, width, rows, palette)
        chosen = self._listed[self.cursor]
        if chosen.flag.likewise:
            lines += prose(f"Likewise {', '.join(chosen.flag.likewise)}", width, palette.muted)[:2]
        title = f"{chosen.flag.where}{palette.dot}{chosen.flag.bits:.0f} bits"
        passage = Text(shown(chosen.before))
        passage.append(shown(chosen.flag.word), palette.warning + CURSOR + ANCHOR)
        passage.append(shown(chosen.after))
        return lines + in_full(title, passage, width, height - len(lines), palette)

    def saved_lines(self) -> list[Text]:
        listed, palette = self._listed, Palette.of(self)
        if not listed:
            return self.lines
        flags = _flags(listed, -1, _SAVED_WIDTH, len(listed), palette)
        return [_progress(self._so_far, len(listed), _SAVED_WIDTH, palette), *flags]


def _progress(answer: Scanned, count: int, width: int, palette: Palette) -> Text:
    found = f"{count:,} flag{'s' * (count != 1)}"
    if answer.done >= answer.total:
        library = shown(library_phrase(answer.library, answer.left_out))
        return Text(f"All read: {found}{palette.dot}by {library}", palette.muted)
    share = answer.done / answer.total
    lead = Text(f"Reading {int(100 * share)}%{palette.dot}{found} ", palette.muted)
    return Text.assemble(lead, palette.bar(share, max(0, width - lead.cell_len)))


def _flags(
    listed: list[FlaggedPassage], cursor: int, width: int, rows: int, palette: Palette
) -> list[Text]:
    """Draws the list of flags. As the room shrinks, the place goes first, and then the context."""
    visible = {at: listed[at] for at in window(len(listed), rows, cursor)}
    flags = [each.flag for each in visible.values()]
    strength_width = widest([strength_phrase(flag) for flag in flags], width // 3)
    room = width - strength_width - 4
    word_width = widest([flag.word for flag in flags], room // 2)
    guess_width = widest([flag.suggestion for flag in flags], room - word_width)
    room -= word_width + guess_width + 2
    place_width = widest([flag.where for flag in flags], room // 3) + 2 if room >= 45 else 0
    styles = {"accepted": palette.good, "strong": palette.warning + BOLD, "fair": palette.warning}
    lines = []
    for at, each in visible.items():
        flag, said = each.flag, strength_phrase(each.flag)
        line = Text.assemble(
            label(flag.word, word_width, CURSOR if at == cursor else BOLD),
            (" → ", palette.muted),
            label(flag.suggestion, guess_width, palette.good),
            " ",
            label(said, strength_width, styles.get(said, palette.muted)),
        )
        if room >= 16:
            before = shown(each.before[-width:])
            context = Text.assemble(before, (shown(flag.word), BOLD), shown(each.after[:width]))
            line += Text.assemble("  ", in_context(context, len(before), room - place_width))
        if place_width:
            line.append(f"  {end_of(shown(flag.where), place_width - 2)}", palette.muted)
        line.stylize(picks(at))
        lines.append(line)
    return lines
