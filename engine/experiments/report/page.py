"""The report's sections, in their order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from importlib import metadata
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.summary import counted
from tx_tui.engine.config.scores import Score
from tx_tui.engine.config.settings import known_settings, task_settings
from tx_tui.engine.experiments.answers import SavedAnswer, StyledText, saved_answers
from tx_tui.engine.experiments.comparison import Comparison, Variant, setting_text
from tx_tui.engine.experiments.curves import Means
from tx_tui.engine.experiments.ranking import main_loss
from tx_tui.engine.experiments.report.chart import ReportLine, SvgChart, stroke
from tx_tui.engine.experiments.report.elements import tag
from tx_tui.engine.experiments.results import Result
from tx_tui.engine.experiments.seeds import COMMAND, is_seed
from tx_tui.engine.experiments.sharing import replacing
from tx_tui.engine.experiments.table import ResultTable, judge_among, result_cell
from tx_tui.engine.logs.health import warnings
from tx_tui.engine.logs.history import History
from tx_tui.engine.logs.roles import Role, role
from tx_tui.engine.privacy.public import (
    hidden_keys,
    public_key,
    public_name,
    public_settings,
    public_source,
)
from tx_tui.engine.privacy.stand_ins import stand_in
from tx_tui.engine.runs.store.sweeps import membership

_GENERATOR = '<meta name="generator" content="tx-tui">'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_CHARTS = 24
_MOST_COLUMNS = 8
_ORDER: tuple[Role, ...] = ("score", "val loss", "train loss", "lr", "other", "speed")
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c232b; background: #fff;
  max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin-top: 1.8em; border-bottom: 1px solid #d8dde3 }
small, .note { color: #5b6672 } .warning { color: #9a4b00; margin: .2em 0 }
.scroll { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2em 1.4em .2em 0; border-bottom: 1px solid #eceff2;
  white-space: nowrap }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr));
  gap: 1em 2em }
figure { margin: 0 0 1em; break-inside: avoid } figcaption { font-weight: 600 }
.key { display: inline-block; margin-right: 1.2em; font-weight: 400 }
svg text { font-size: 12px; fill: #5b6672; stroke: #fff; stroke-width: 3; paint-order: stroke }
svg .alarm { font-size: 16px; font-weight: 700; text-anchor: middle }
polyline { fill: none; stroke-width: 1.7; stroke-linejoin: round } polygon { opacity: .16 }
polyline:hover { stroke-width: 3.5 }
.grid { stroke: #e6eaee } .reference { stroke: #77828e; stroke-dasharray: 4 4 }
pre { font: 14px/1.2 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; padding: 1em;
  margin: .3em 0; border-radius: 6px; overflow-x: auto; print-color-adjust: exact }
pre i { font-style: normal; display: inline-block; width: 1ch }
dl { columns: 18em; margin: 0 } dl div { display: flex; justify-content: space-between; gap: 1em;
  break-inside: avoid; border-bottom: 1px solid #eceff2 } dt { color: #5b6672 } dd { margin: 0 }
"""


def write_report(histories: Sequence[History], path: Path, rank: Sequence[Score] = ()) -> list[str]:
    """The last of `rank` ranks the runs. Returns the keys of the settings that were left out."""
    with replacing(path, "report", _is_report) as partial:
        for history in histories:
            history.load()
        partial.write_text(_page(histories, rank), encoding="utf-8")
    return [key for history in histories for key in hidden_keys(_own_settings(history))]


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _GENERATOR.encode() in file.read(500)


def _page(histories: Sequence[History], rank: Sequence[Score]) -> str:
    comparison = Comparison(histories, is_public=True)
    table = ResultTable(comparison, rank)
    if problem := table.ranking.problem():
        raise UserError(problem)
    order = table.best_first() or comparison.histories
    variants = sorted(comparison.variants(), key=lambda one: order.index(one.histories[0]))
    sweeps = {own.sweep if one.run and (own := membership(one.run)) else "" for one in histories}
    title = (
        ", ".join(comparison.names.values()) if len(histories) <= 3 else f"{len(histories)} runs"
    )
    if len(histories) > 1 and len(sweeps) == 1:
        title = sweeps.pop() or title
    made = f"Made with tx-tui {metadata.version('tx-tui')} on {date.today()}."
    charts = _charts(Means(comparison).of(variants), len(histories) > len(variants))
    sections = {
        "Results": map(_with_public_names, _results(comparison, table, variants)),
        "Charts": map(_with_public_names, charts),
        "Saved answers": _answers(histories),
        "Data": _data(comparison),
        "Settings": map(_with_public_names, _settings(comparison)),
    }
    title = public_name(title)
    body = tag("body", tag("h1", title), tag("small", made))
    for heading, section in sections.items():
        if parts := list(section):
            body.append(tag("section", tag("h2", heading), *parts))
    head = (
        f'<meta charset="utf-8">{_GENERATOR}'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_html(tag('title', title))}<style>{_STYLE}</style>"
    )
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>{_html(body)}</html>\n'


def _with_public_names(part: Element) -> Element:
    """Hides secrets in the names of runs and metrics, wherever they stand on the page."""
    for element in part.iter():
        element.text = element.text and public_name(element.text)
        element.tail = element.tail and public_name(element.tail)
        if label := element.get("aria-label"):
            element.set("aria-label", public_name(label))
    return part


def _html(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Element:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    top = tag("tr", *(tag("th", cell) for cell in header))
    return tag("div", tag("table", top, *lines), class_="scroll")


def _results(
    comparison: Comparison, table: ResultTable, variants: Sequence[Variant]
) -> Iterator[Element]:
    columns, lines = table.read()
    judge = judge_among(columns)
    columns = [column for column in columns if column.kind == "result"]
    names = [column.title for column in columns]
    runs = [line.histories[0] for line in (table.in_order(lines, judge) if judge else lines)]
    results = {history: table.result(history, columns) for history in runs}
    if len(variants) < len(results):
        groups = {one.name: [results[history] for history in one.histories] for one in variants}
        rows = (
            [name, _seeds(own), *(result_cell(own, each).text for each in columns)]
            for name, own in groups.items()
        )
        yield _table(["mean (range)", "seeds", *names], rows)
        yield tag("p", f"{comparison.seed_note()}.", class_="note")
    public = {history: public_settings(own) for history, own in comparison.settings.items()}
    for history, own in comparison.settings.items():
        if COMMAND in own:  # an argument that no option names could be anything
            public[history][COMMAND] = stand_in(own[COMMAND])
    keys = [key for key in comparison.keys if public_key(key) == key]
    keys = keys if len(keys) <= _MOST_COLUMNS else list(filter(is_seed, keys))
    yield _table(
        ["run", *(comparison.titles[key] for key in keys), *names, "step", "state"],
        (
            [
                comparison.names[history],
                *(setting_text(public[history].get(key, "")) for key in keys),
                *(result_cell([result], each).text for each in columns),
                f"{round(result.step, 4):,}",
                result.state,
            ]
            for history, result in results.items()
        ),
    )
    note = "A best value is that metric's own, with its step after @."
    if judge and len(runs) > 1:
        note += f" The {'lowest' if judge.direction == 'min' else 'highest'} {judge.key} is first."
    elif columns and len(runs) > 1:
        note = f"The runs are not ranked: it is not known which way {columns[0].key} is better."
    yield tag("p", note, class_="note")
    if caveat := comparison.caveat(comparison.histories):
        yield tag("p", caveat, class_="warning")
    troubled: dict[str, list[str]] = {}
    for history, name in comparison.names.items():
        for warning in warnings(history):
            troubled.setdefault(warning.public_text, []).append(name)
    for text, whose in troubled.items():
        yield tag("p", f"{', '.join(whose)}: {text}", class_="warning")


def _seeds(results: Sequence[Result]) -> str:
    diverged = sum(result.state == "diverged" for result in results)
    return f"{len(results)}, {diverged} diverged" if diverged else str(len(results))


def _key(name: str, place: int) -> Element:
    sample = tag("polyline", points="0,5 24,5", style="stroke-width:3", **stroke(place))
    return tag("span", tag("svg", sample, width=28, height=10), name, class_="key")


def _charts(histories: Sequence[History], has_seeds: bool) -> Iterator[Element]:
    charts: dict[str, list[ReportLine]] = {}
    alone = len(histories) == 1
    losses: dict[Role, str] = {"val loss": "Validation loss", "train loss": "Training loss"}
    for order, (kind, title) in enumerate(losses.items()):
        for place, history in enumerate(histories):
            if name := main_loss(history, kind):
                line = ReportLine(history, name, 1 - order if alone else place)
                charts.setdefault("Loss" if alone else title, []).insert(
                    0 if alone else place, line
                )
    charted = {line[:2] for lines in charts.values() for line in lines}
    others = [
        ReportLine(history, name, place)
        for place, history in enumerate(histories)
        for name in history.series
        if (history, name) not in charted and role(name) in _ORDER
    ]
    for line in sorted(others, key=lambda line: _ORDER.index(role(line.metric))):
        charts.setdefault(line.metric, []).append(line)
    if not charts:
        yield tag("p", "Nothing has been logged yet.")
        return
    if not alone:
        yield tag("p", *(_key(history.name, place) for place, history in enumerate(histories)))
    figures = []
    for title, lines in list(charts.items())[:_MOST_CHARTS]:
        keys = [_key(line.metric, line.place) for line in lines if alone and title == "Loss"]
        figures.append(
            tag("figure", tag("figcaption", f"{title} ", *keys), SvgChart(lines).svg(title))
        )
    yield tag("div", *figures, class_="charts")
    band = (
        "the seeds, without any that diverged" if has_seeds else "the steps that a point stands for"
    )
    note = f"A line is the mean, and a band the range, of {band}. ↑ leaves the scale; × is NaN."
    if (more := len(charts) - _MOST_CHARTS) > 0:
        note += f" {more:,} more metrics are not charted."
    yield tag("p", note, class_="note")


def _answers(histories: Sequence[History]) -> Iterator[Element]:
    for history in histories:
        for answer in saved_answers(history.run) if history.run else []:
            step = "" if answer.step is None else f", step {answer.step:,}"
            caption = f"{answer.view}: {answer.question}" if answer.question else answer.view
            about = tag("small", f" {public_name(history.name)}{step}")
            yield tag("figure", tag("figcaption", caption, about), _screen(answer))


def _screen(answer: SavedAnswer) -> Element:
    screen = tag("pre", style=_colours(StyledText("", answer.colour, answer.ground)))
    for pieces in answer.lines:
        line = tag("span", *(tag("span", *_cells(one.text), style=_colours(one)) for one in pieces))
        line.tail = "\n"
        screen.append(line)
    return screen


def _cells(text: str) -> Iterator[Element | str]:
    """Wraps each braille sign, which a browser takes from another font that is wider."""
    return (tag("i", sign) if "\u2800" <= sign <= "\u28ff" else sign for sign in text)


def _colours(piece: StyledText) -> str:
    rules = {"color": piece.colour, "background": piece.ground, "font-weight": "bold" * piece.bold}
    return ";".join(f"{name}:{value}" for name, value in rules.items() if value)


def _data(comparison: Comparison) -> Iterator[Element]:
    paragraphs = {}
    for history in comparison.histories:
        if summary := comparison.summary(history):
            source = public_source(str(history.settings.get("data.source", "")))
            sizes = (
                f"{name} {counted(size.records, summary.kind)}"
                for name, size in summary.splits.items()
            )
            text = f": {', '.join(sizes)}. "
            text += f"Credit: {summary.credit}. " if summary.credit else ""
            text += f"Licence: {summary.licence or 'not known to tx-tui'}."
            paragraphs[source, text] = tag("p", tag("b", source), text)
    yield from paragraphs.values()


def _settings(comparison: Comparison) -> Iterator[Element]:
    public = {history: _own_settings(history) for history in comparison.histories}
    known = [own for own in public.values() if own]
    keys = list(dict.fromkeys(key for own in known for key in own))
    shared = [key for key in keys if len({repr(own.get(key)) for own in known}) == 1]
    if len(differing := [key for key in keys if key not in shared]) > _MOST_COLUMNS:
        rows = (
            [key, *(setting_text(own.get(key, "")) for own in public.values())] for key in differing
        )
        yield _table(["", *comparison.names.values()], rows)
    if shared and len(public) > 1:
        yield tag("p", "The same in every run:", class_="note")
    if shared:
        pairs = ((tag("dt", key), tag("dd", setting_text(known[0][key]))) for key in shared)
        yield tag("dl", *(tag("div", *pair) for pair in pairs))


def _own_settings(history: History) -> dict[str, object]:
    """Returns a run's public settings, without those that only other tasks read."""
    settings, foreign = public_settings(history.settings), {"format"}
    if history.run and not history.run.script():
        with suppress(UserError):
            foreign |= known_settings().keys() - task_settings(str(settings.get("task"))).keys()
    return {
        key: value
        for key, value in settings.items()
        if key not in foreign and value not in (None, "", (), [])
    }
