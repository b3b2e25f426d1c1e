"""The lessons, each with what it teaches, its data and the time it takes on this machine."""

from rich.filesize import decimal
from textual import work
from textual.binding import Binding
from textual.content import Content
from textual.reactive import var

from tx_tui.corpora.sources.catalog import CATALOG, is_cached
from tx_tui.engine.config.fine_tuning import default_config
from tx_tui.engine.config.presets import task_info
from tx_tui.engine.config.schema import RunConfig
from tx_tui.engine.config.specs import Lesson
from tx_tui.tui.shell.background import in_background
from tx_tui.tui.shell.phrases import muted, plain, rough_time
from tx_tui.tui.widgets.rows import Row, Rows
from tx_tui.tui.widgets.start.lessons import LESSONS

_TALL_SCREEN = 34


def time_needed(config: RunConfig) -> str:
    """Empty if it can't be told. The first call measures the processor, which takes a moment."""
    from tx_tui.engine.config.estimate import estimate_seconds

    seconds = estimate_seconds(config)
    return "" if seconds is None else f"about {rough_time(seconds)}"


def uses_gpu(device: str = "auto") -> bool:
    """The driver can be slow to answer."""
    from tx_tui.engine.machine.gpus import training_card

    return training_card(device) is not None


def _has_its_model(lesson: Lesson) -> bool:
    if not (origin := task_info(lesson.task).origin):
        return False
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(origin.name, "model.safetensors"), str)


class LessonList(Rows):
    HELP = """
    Choose what the model should learn, and press Enter to train it. Copy is the quickest way to
    see everything work.

    The time is estimated for the device that will train and the preset that is chosen. It leaves
    out the download and the first tokenizing. For a GPU it is only a guess.
    """
    ALLOW_MAXIMIZE = False
    BINDINGS = [
        Binding("enter", "screen.start", "start", tooltip="Start training"),
        Binding("left", "screen.next_preset(-1)", show=False),
        Binding(
            "right", "screen.next_preset(1)", "preset", key_display="←→", tooltip="Next preset"
        ),
    ]

    preset = var("quick")

    def __init__(self) -> None:
        super().__init__(stretch=1, right={2, 3})
        self.border_title = "Learn"
        self._times: dict[Lesson, str] = {}
        self._cached: set[Lesson] = set()

    @property
    def lesson(self) -> Lesson:
        return LESSONS[self.highlighted or 0]

    def watch_preset(self) -> None:
        self._times = {}
        self.update_rows()
        self.call_after_refresh(self._estimate)

    def on_resize(self) -> None:
        self.update_rows()

    def update_rows(self) -> None:
        self.show({lesson.title: self._row(lesson) for lesson in LESSONS})

    @work(exclusive=True)
    async def _estimate(self) -> None:
        configs = {lesson: self._config(lesson) for lesson in LESSONS if not lesson.brings}
        self._times = await in_background(
            lambda: {lesson: time_needed(config) for lesson, config in configs.items()}
        )
        self.update_rows()
        if await in_background(uses_gpu):
            self.border_subtitle = "times are a guess for your GPU"
        self._cached = await in_background(lambda: set(filter(_has_its_model, configs)))
        self.update_rows()

    def _config(self, lesson: Lesson) -> RunConfig:
        return default_config(lesson.task, self.preset, lesson.source)

    def _row(self, lesson: Lesson) -> Row:
        if lesson.brings:
            data, about = "", lesson.brings[0].upper() + lesson.brings[1:]
        elif origin := task_info(lesson.task).origin:
            where = "cached" if lesson in self._cached else "to get"
            data, about = f"{decimal(origin.size_bytes, precision=0)} {where}", origin.name
        elif entry := CATALOG.get(self._config(lesson).data.source):
            where = "cached" if is_cached(entry.name) else "to get"
            data = (
                "generated"
                if entry.generated
                else f"{decimal(entry.size_bytes, precision=0)} {where}"
            )
            about = entry.description
        else:
            data, about = "", self._config(lesson).data.source
        time = Content(self._times.get(lesson, "").rjust(11))
        cells = [plain(lesson.title, "bold"), plain(lesson.teaches), muted(data), time]
        return Row(cells, muted(about) if self.app.size.height >= _TALL_SCREEN else None)
