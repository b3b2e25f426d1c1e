"""The app: which screen opens first, the keys that work everywhere, and how it ends."""

import asyncio
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.filter import LineFilter, NoColor
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from tx_tui.corpora.common.printable import printable
from tx_tui.engine.config.scores import Score
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.store.sweeps import SweepFolder
from tx_tui.tui.shell import themes
from tx_tui.tui.shell.ascii import AsciiFilter, read_keys_as
from tx_tui.tui.shell.base_app import BaseApp
from tx_tui.tui.shell.bell import ring_for_alerts
from tx_tui.tui.shell.command_palette import KeyCommands, SafeCommandPalette
from tx_tui.tui.shell.encoding import ADVICE, narrow_encoding
from tx_tui.tui.shell.host import Host
from tx_tui.tui.shell.keys import MINOR, Keyless
from tx_tui.tui.shell.signals import guard

if TYPE_CHECKING:
    from tx_tui.engine.logs.finding.discover import LogFinder
    from tx_tui.engine.logs.history import History
    from tx_tui.tui.screens.monitor import MonitorScreen

_STARTING_SECONDS = 1


class TxTuiApp(BaseApp):
    """The app.

    It imports each screen when that is first shown, which keeps the first paint quick.
    """

    TITLE = "tx-tui"
    COMMANDS = {KeyCommands}  # noqa: RUF012
    CSS_PATH = "app.tcss"
    ESCAPE_TO_MINIMIZE = False  # Esc first leaves a text field; `back` minimises after that
    ALLOW_IN_MAXIMIZED_VIEW = "#title, RunHeader, KeyHints"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "ctrl+p",
            "command_palette",
            "commands",
            priority=True,
            tooltip="Search all commands: export, compare, report and more",
        ),
        Binding("question_mark", "help", "help", tooltip="Explain this panel and list the keys"),
        Binding("q", "quit", "quit", tooltip="Quit"),
        Binding("ctrl+q", "quit", "quit", show=False, priority=True),
        Binding("escape", "back", "back", show=False, tooltip="Go back"),
        Binding("m", "maximize", "maximise", group=MINOR, tooltip="Maximise this panel, or undo"),
        Binding("f1", "help", "help", show=False),
        Binding("ctrl+c", "stop_and_quit", "Save, stop and quit", show=False, priority=True),
    ]
    KEYLESS = (Keyless("switch_theme", "Theme: switch between dark and light"),)

    def __init__(
        self,
        *,
        train: tuple[RunFolder, Lease] | None = None,
        histories: Sequence["History"] = (),
        finder: "LogFinder | None" = None,
        pretrained: str | None = None,
        ascii_only: bool = False,
        rank: str | None = None,
    ) -> None:
        self._last_filters: list[LineFilter] = []
        if encoding := narrow_encoding(sys.__stderr__):  # which Textual draws on
            warning = f"Letters that {encoding} lacks show as ?. {ADVICE}"
            warn = partial(self.call_later, self.notify, warning, severity="warning", timeout=15)
            self._last_filters.append(AsciiFilter(encoding, warn))
            read_keys_as(encoding)
        elif ascii_only:
            self._last_filters.append(AsciiFilter())
        super().__init__()
        if self.no_color:
            self._last_filters.append(NoColor())  # Textual alone would turn colours into greys
        self.ascii_only = ascii_only or bool(encoding)
        self.animation_level = "none"
        self.host = Host()
        self.watched: RunFolder | None = None
        self.sweeps: set[SweepFolder] = set()
        self._opened: tuple[RunFolder, ...] = ()
        self._bell: asyncio.Task[None] | None = None
        self._train = train
        self._histories, self._finder = histories, finder
        self._pretrained, self._rank = pretrained, rank
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        # Assigning a theme would have every stylesheet parsed twice before the first paint.
        self.set_reactive(TxTuiApp.theme, themes.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.theme = themes.remembered_theme().name

    def on_mount(self) -> None:
        # It is no worker, as those are waited for.
        self._bell = asyncio.create_task(ring_for_alerts(self, lambda: self._opened))
        if self._train:
            self.host.start(*self._train)
            self.open_runs([self._train[0]])
        elif self._histories or self._finder:
            self._open_histories(self._histories, self._pretrained, self._finder)
        elif self._pretrained:
            from tx_tui.tui.screens.pretrained import PretrainedScreen

            self.push_screen(PretrainedScreen(self._pretrained))
        else:
            self.push_screen(_start_screen())

    def on_unmount(self) -> None:
        if self._bell:
            self._bell.cancel()

    def open_page(self, run: RunFolder, changed: Callable[[], object] = lambda: None) -> None:
        from tx_tui.tui.screens.run_page import RunPage

        self.push_screen(RunPage(run, changed))

    def open_runs(self, runs: Sequence[RunFolder], view: str = "") -> None:
        from tx_tui.engine.logs.finding.discover import open_histories
        from tx_tui.tui.screens.playground import PlaygroundScreen

        with self.reporting():
            self._open_histories(open_histories([str(run.path) for run in runs]))
            if isinstance(self.screen, PlaygroundScreen):
                self.screen.opening_view = view

    def open_logs(self, finder: "LogFinder") -> None:
        self._open_histories(finder.histories, finder=finder)

    def open_sweep(self, sweep: SweepFolder) -> None:
        from tx_tui.engine.logs.finding.discover import LogFinder

        with self.reporting():
            self._open_histories([], finder=LogFinder([str(sweep.path)]))

    def _open_histories(
        self,
        histories: Sequence["History"],
        beside: str | None = None,
        finder: "LogFinder | None" = None,
    ) -> None:
        self._opened = tuple(history.run for history in histories if history.run)
        if finder and finder.sweep:
            from tx_tui.tui.screens.sweep import SweepScreen

            self._compare(SweepScreen(finder.sweep, finder))
            self.sweeps.add(finder.sweep)
        elif len(histories) == 1 and (run := histories[0].run):
            from tx_tui.tui.screens.dashboards.dashboard import Dashboard
            from tx_tui.tui.screens.dashboards.tour import TourDashboard

            screen: type[Dashboard] = TourDashboard
            if run.script():
                from tx_tui.tui.screens.dashboards.script import ScriptDashboard

                screen = ScriptDashboard
            self.push_screen(screen(run, histories[0], beside))
            self.watched = run
        else:
            from tx_tui.tui.screens.monitor import MonitorScreen

            self._compare(MonitorScreen(histories, finder))

    def _compare(self, screen: "MonitorScreen") -> None:
        """Shows a comparison.

        Only the first one, of the runs that the command named, gets `--rank`.
        """
        screen.board.asked += [Score.parse(self._rank)] if self._rank else []
        self._rank = None
        self.push_screen(screen)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._last_filters]

    def get_key_display(self, binding: Binding) -> str:
        if not binding.key_display and binding.key.startswith(("enter", "ctrl+")):
            return binding.key  # in words, where Textual has signs
        return super().get_key_display(binding)

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(printable(message), **options)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Input):
            event.widget.cursor_blink = False  # an idle app writes nothing to the terminal

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "maximize":
            return True
        # Help and the palette ask on behalf of the screen under them.
        screen = next(one for one in reversed(self.screen_stack) if not one.is_modal)
        return _panel_around(screen.focused) is not None

    def palette_commands(self) -> Iterator[SystemCommand]:
        from tx_tui.tui.screens.command_line import commands_anywhere

        return commands_anywhere(self)

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, SafeCommandPalette):
            self.push_screen(SafeCommandPalette(id="--command-palette"))

    def action_help(self) -> None:
        from tx_tui.tui.screens.help import HelpScreen

        self.push_screen(HelpScreen(self.screen))

    def action_switch_theme(self) -> None:
        theme = themes.LIGHT if self.current_theme.dark else themes.DARK
        self.theme = theme.name
        themes.remember_theme(theme)

    def action_maximize(self) -> None:
        screen = self.screen
        if screen.maximized:
            screen.minimize()
        elif panel := _panel_around(screen.focused):
            screen.maximize(panel, container=False)

    async def action_back(self) -> None:
        from tx_tui.tui.screens.start import StartScreen

        if self.screen.maximized:
            self.screen.minimize()
        elif len(self.screen_stack) > 2:  # Textual keeps an empty screen at the bottom
            self.pop_screen()
        elif not isinstance(self.screen, StartScreen):
            self.switch_screen(_start_screen())

    async def action_quit(self) -> None:
        from tx_tui.tui.widgets.dialogs import Choose, DialogChoice

        names = [run.name for run in self.host.training]
        if not names:
            self.exit()
        else:
            choices = [
                DialogChoice(
                    "s", "Save and stop", "it can be resumed later", self.action_stop_and_quit
                ),
                DialogChoice("d", "Detach", "it goes on without this terminal", self.exit),
            ]
            self.push_screen(Choose("Quit", f"Still training: {', '.join(names)}.", choices))

    def action_stop_and_quit(self) -> None:
        self.host.request_stop()
        self.exit()


def _panel_around(widget: Widget | None) -> Widget | None:
    """Returns the outermost panel around a widget, as Textual would maximise any scrolling part."""
    around = widget.ancestors_with_self[::-1] if widget else []
    return next((one for one in around if isinstance(one, Widget) and one.ALLOW_MAXIMIZE), None)


def _start_screen() -> Screen[None]:
    from tx_tui.tui.screens.start import StartScreen

    return StartScreen()


def _exit_message(run: RunFolder) -> str:
    from tx_tui.engine.hosting.progress import as_argument

    status = run.status()
    if status.live:
        how = "waits, paused," if status.state == "paused" else "goes on"
        return f"{run.name} {how} in the background. Watch it: tx-tui open {as_argument(run)}"
    state = "was interrupted" if status.state == "interrupted" else status.state
    is_over = status.state == "finished" or "resume" not in run.abilities(status)
    again = "Open it: tx-tui open" if is_over else "Go on: tx-tui resume"
    return f"{run.name} {state} at step {status.step:,}. {again} {as_argument(run)}"


def run_app(*, train: tuple[RunFolder, Lease] | None = None, **shown: Any) -> None:
    """Trains a claimed run, or shows runs, logs or a pretrained model, or else the start screen."""
    gc.disable()  # starting makes many objects and little garbage
    app = TxTuiApp(train=train, **shown)
    loop = asyncio.new_event_loop()
    loop.call_later(_STARTING_SECONDS, gc.enable)
    if train:
        app.host.expect(*train)
    guard(app.host, lambda: loop.call_soon_threadsafe(app.exit))
    try:
        app.run(loop=loop)
    finally:
        gc.enable()
        if app.host.training:
            with suppress(OSError):  # the terminal may be gone
                print("Saving...", file=sys.stderr)
        app.host.close()  # after a crash of the screen too, training goes on
    for run in app.host.started or filter(None, [app.watched]):
        if RunFolder.is_run(run.path):
            print(printable(_exit_message(run)), file=sys.stderr)
    for sweep in filter(SweepFolder.is_live, app.sweeps):
        from tx_tui.engine.hosting.progress import as_argument

        way_back = f"Watch it: tx-tui open {as_argument(sweep)}"
        print(printable(f"{sweep.name} goes on in the background. {way_back}"), file=sys.stderr)
    if app.return_code:
        raise SystemExit(app.return_code)
