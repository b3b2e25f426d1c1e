"""What the views draw, without an app: right in content, and never wider than its room."""

import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.color import Color

from tests.tui.widgets.playground import fakes
from tx_tui.engine.runs import queries as q
from tx_tui.tui.widgets.playground.field import Inputs, Pin
from tx_tui.tui.widgets.playground.render import cells, guesses, heat, scatter
from tx_tui.tui.widgets.playground.render.palette import Palette
from tx_tui.tui.widgets.playground.tabs import make_tabs
from tx_tui.tui.widgets.playground.views import neighbors, surprise, translate
from tx_tui.tui.widgets.playground.views.base import Side
from tx_tui.tui.widgets.playground.views.heads import HeadChoice
from tx_tui.tui.widgets.playground.views.inside.grid_drawing import Marks, draw_grid
from tx_tui.tui.widgets.playground.views.inside.head import draw_head
from tx_tui.tui.widgets.playground.views.model import draw_model
from tx_tui.tui.widgets.playground.views.sentence import Sentence

COLOUR = Palette(
    Color(0, 0, 0), Color(255, 255, 255), Color(90, 160, 250), *[Style(italic=True)] * 7
)
PLAIN = replace(COLOUR, blends=False)
ODD = [
    *("", " ", "[MASK]", "MASK", "[/x]", "[bold]", "\x1b[31m", "\x00", "\u202e", "\n", "=>", ":"),
    *(
        "ἀνάθημα",
        "漢字かな",
        "👩‍👩‍👧",
        "❤️",
        "🇩🇪",
        "e\u0301",
        "\u0301",
        "CAESAR",
        "zz" + "w" * 90,
        "et",
    ),
]
odd_words = st.lists(st.sampled_from(ODD) | st.text(max_size=6), max_size=14)
inks = st.sampled_from([COLOUR, PLAIN, replace(PLAIN, ascii_only=True)])


def plain(lines):
    return [line.plain.rstrip() for line in lines]


@pytest.mark.parametrize("name", ["latin", "mt"])
@given(odd_words, st.integers(8, 150), st.integers(2, 40), inks, st.booleans())
def test_odd_input_never_spoils_a_view(name, words, width, height, palette, compare):
    model = fakes.FakeClient(name)
    text = " ".join(words)
    answered = model.capabilities + fakes.OF_A_RUN
    tabs = make_tabs(q.ModelInfo(answered, text, text or None, text, tuple(words)))
    # A corpus or a pretrained model can hold anything too.
    odd_answers = {
        q.ShowBatch: (fakes.masked_batch if model.masked else fakes.pair_batch)(words),
        q.Describe: fakes.description(words),
        q.Attend: fakes.attended(words, ["encoder"], layers=2, heads=2),
        q.Pca: fakes.projection(words),
        q.ContextPca: fakes.projection(words),
    }
    for view in (view for tab in tabs for view in tab.views):
        view.sync()
        view.sides += [Side(text)] * (compare and view.COMPARES)
        for side, step in ((side, step) for side in view.sides for step in (0, 40)):
            query = view.question(side)
            answer = odd_answers.get(type(query)) or model.answer(query, step)
            view.take(side, q.Reply(q.Question("slot", query), answer, step))
        for line in view.draw_head(width, height, palette) + view.draw_body(width, height, palette):
            assert cell_len(line.plain) <= width, type(view)
            assert not any(unicodedata.category(c) in ("Cc", "Cf", "Cs") for c in line.plain)


@given(st.lists(st.text("ab漢", min_size=1, max_size=4), max_size=30), st.integers(8, 40))
def test_wrapping_loses_no_word(words, width):
    assert " ".join(plain(cells.flow([Text(word) for word in words], width))).split() == words


def test_a_word_longer_than_the_line_is_folded_not_cut():
    assert plain(cells.prose("漢字かな交じり文 x", 7)) == ["漢字か", "な交じ", "り文 x"]


def test_a_gloss_stands_under_its_word():
    pairs = [(Text("漢字"), Text("1")), (Text("a"), Text("222")), (Text("bb"), Text("3"))]
    assert plain(cells.interlinear(pairs, 9)) == ["漢字 a", "1    222", "bb", "3"]


def test_composed_and_decomposed_input_is_one_input():
    inputs = Inputs("")
    inputs.enter("m\u00e1tto", "truth")
    inputs.enter(" ma\u0301tto\n")
    assert inputs.pins == [Pin("m\u00e1tto", "truth")]


@pytest.mark.parametrize(
    ("typed", "asked"),
    [
        ("[MASK], [mask]. MASK", "[MASK], [MASK]. [MASK]"),
        ("si vales, bene est", "si [MASK], bene est"),
        ("漢字", "[MASK]字"),
        ("", ""),
    ],
)
def test_a_sentence_always_has_a_mask_to_ask_about(typed, asked):
    assert Sentence(Pin(typed)).text() == asked


@given(odd_words)
def test_unmasking_gives_the_text_back(words):
    inputs = Inputs("")
    inputs.enter(" ".join(word for word in words if "mask" not in word.lower()))
    assert Sentence(inputs.pin).text(masked=False) == inputs.pin.text


def test_a_candidates_history_is_its_probability_over_the_steps():
    def answer(p):
        return q.Filled([], [[q.Candidate("bene", p)]], [[q.Candidate("ita", 0.001)]], [])

    past = {step: answer(step / 14) for step in range(8)}
    lines = guesses.draw_guesses(past[7], 0, "Ita", past, 7, Text("MASK"), 39, 5, PLAIN)
    assert plain(lines)[1:] == [
        "  bene        50% ━━━━━      ▁▂▂▃▃▄▄▅▅▆",
        "✓ Ita        0.1%            ▆▆▆▆▆▆▆▆▆▆",
    ]


@pytest.mark.parametrize(
    ("values", "drawn"),
    [
        ({0: 0.0, 96: 0.96, 97: 0.97, 98: 0.98, 100: 1.0}, "▁▂▃▄▅▆"),
        ({0: 0.0, 40: None, 60: None, 100: 1.0}, "▁▂▃▄▅▆"),
        ({0: None, 60: 0.1, 100: 0.5}, "   ▂▄▆"),
        ({0: None, 100: 0.5}, "     ▆"),
        ({0: 0.0, 100: 0.0}, "▁▁▁▁▁▁"),
    ],
)
def test_a_history_has_an_even_scale_of_steps_and_no_holes(values, drawn):
    assert guesses.history(values, 100, 6, PLAIN).plain == drawn


def test_only_changed_words_are_marked():
    words = translate.marked_changes("a big dog runs a race", "a dog walks a race", PLAIN)
    assert [word.plain for word in words if word.style] == ["big", "runs"]


@given(
    st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 3)), min_size=1, max_size=30),
    st.integers(10, 90),
    st.integers(3, 30),
)
def test_labels_cover_no_point_and_no_other_label(coordinates, width, height):
    points = [q.Point(f"w{'漢' * (n % 3)}{n}", x, y) for n, (x, y) in enumerate(coordinates)]
    placed = scatter.place(points, [point.token for point in points], 0, width, height)
    taken = list(placed.points.values())
    for (x, y), text in placed.labels.values():
        taken += [(x + offset, y) for offset in range(text.cell_len)]
    assert len(set(taken)) == len(taken)
    assert all(0 <= x < width and 0 <= y < height for x, y in taken)
    drawn = scatter.draw_scatter(placed, 0, width, height, PLAIN)
    assert {line.cell_len for line in drawn} == {width}


NAMES = "antonius caesar pompei galba catilina cornificius scipio lucullus pontius".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", range(20))
def test_nine_names_all_get_their_labels_on_a_small_terminal(seed):
    rng = fakes.seeded(seed)
    points = [q.Point(name, rng.gauss(0, 1), rng.gauss(0, 1)) for name in NAMES]
    assert len(scatter.place(points, NAMES, 0, 40, 11).labels) == len(NAMES)


def test_up_is_up_and_right_is_right():
    placed = scatter.place([q.Point("a", 1, 1), q.Point("b", -1, -1)], "ab", 0, 21, 9)
    (ax, ay), (bx, by) = placed.points.values()
    assert bx < placed.origin[0] < ax and ay < placed.origin[1] < by


def test_a_diagonal_is_plain_without_colour():
    weights = [[float(row == column) for column in range(4)] for row in range(4)]
    lines = heat.draw_heat(weights, "abcd", "abcd", 0, 0, 10, 5, PLAIN)
    assert plain(lines) == ["  a b c d", "a ██", "b   ██", "c     ██", "d       ██"]
    lines = heat.draw_heat([[0.87, 0.11, 0.02, 0.0]], "a", "abcd", 0, 0, 10, 5, COLOUR)
    assert plain(lines)[1] == "a 87• ·"
    lines = heat.draw_heat([[0.2, 0.3, 0.3, 0.2]], "a", "abcd", 0, 0, 10, 5, COLOUR)
    assert plain(lines)[1] == "a • 30• •"
    lines = heat.draw_heat([[0.87, 0.11, 0.02, 0.0]], "a", "abcd", 0, 0, 14, 5, COLOUR)
    assert plain(lines)[1] == "a 87 11  ·"


def test_a_thumbnail_keeps_a_thin_diagonal():
    weights = [[float(row == column) for column in range(40)] for row in range(40)]
    assert plain(heat.draw_thumbnail(weights, 3, 3, PLAIN)) == ["█··", "·█·", "··█"]


def test_a_head_that_stares_at_one_token_is_not_the_telling_one():
    maps = fakes.attended(list("abcdef"), ["encoder"], diagonal=(1, 1)).maps
    maps[0].weights[:] = [[1.0, 0, 0, 0, 0, 0]] * 6
    choice = HeadChoice()
    choice.settle(maps)
    assert (choice.kind, choice.index) == ("encoder", 5)
    choice.choose(2, maps)
    choice.settle(maps)
    assert choice.index == 2


def test_an_overview_of_many_layers_uses_the_width_and_names_every_head():
    maps = fakes.attended(list("abcdefghi"), ["encoder"], layers=12, heads=12).maps
    lines = plain(draw_grid(maps, Marks(None), 156, 39, COLOUR))
    assert len(lines) == 37 and "L10 H10" in lines[27] and lines[1].split() == ["▀" * 8] * 12


def test_only_a_word_in_pieces_is_spelled_out():
    def first_line(pieces):
        answer = q.Neighborhood([q.Neighbor("rex", 0.5, 3)], [1.0], pieces, [])
        return neighbors.draw_neighbors(answer, 0, 40, PLAIN)[0].plain

    assert first_line(["pont", "##ius"]) == "made of pont ##ius"
    assert first_line(["king", "man", "woman"]).startswith("word")


def test_no_axis_runs_between_a_point_and_its_label():
    placed = scatter.place([q.Point("a", -1, 0), q.Point("b", 1, 0)], ["rex", "lex"], 0, 24, 3)
    assert "┄◆ rex ┄" in scatter.draw_scatter(placed, 0, 24, 3, PLAIN)[1].plain


def test_a_tied_layer_shows_the_parameters_that_are_its_own():
    layers = [q.Layer("output", "Linear", 0, own, (1, 7), shared=True) for own in (0, 5529)]
    lines = plain(draw_model(q.Description(5529, (1, 7), layers), 1, 40, PLAIN))
    assert [line.split()[-2] for line in lines[-2:]] == ["tied", "tied+5,529"]


@pytest.mark.parametrize(("favourite", "first_column"), [(0.1, "a"), (0.6, "v")])
def test_a_wide_map_leaves_the_diagonal_only_for_a_sharp_look(favourite, first_column):
    tokens = list("abcdefghijklmnopqrstuvwxyz")
    weights = [[(1 - favourite) / 25] * 25 + [favourite]] * 26
    head = q.AttentionMap("encoder", 0, 0, tokens, tokens, weights)
    labels = draw_head(head, 0, 0, 12, 8, COLOUR)[0].plain
    assert labels[2] == first_column


def test_a_surprise_of_three_digits_keeps_the_ranking_in_columns():
    words = [q.WordSurprise("xqzwrtk", 110.2, "et"), q.WordSurprise("rex", 9.5, "et")]
    rows = plain(surprise.draw_surprises(q.Surprises(words, []), None, 38, 14, PLAIN))[-2:]
    assert [row.index(".") for row in rows] == [11, 11]
    assert [cell_len(row) for row in rows] == [38, 38]
