"""Restore and Scan, with made-up answers."""

import pytest

from tests.tui.widgets.playground.fakes import FakeClient
from tests.tui.widgets.playground.stage import Stage, Visitor, visit
from tx_tui.corpora.leiden.gaps import Edition
from tx_tui.corpora.records import GAP
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.experiments.answers import saved_answers
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.tui.widgets.playground.playground import Playground
from tx_tui.tui.widgets.playground.saving import keep_answer

POLL = FakeClient.poll
SIZES = [(38, 14), (80, 42)]


@pytest.fixture(autouse=True)
def workbench(monkeypatch):
    class Client(FakeClient):
        def __init__(self, target):
            super().__init__(target)
            self.capabilities += ("Restore", "Scan", "Find")

        def answer(self, query, step):
            match query:
                case q.Restore(text, top):
                    words, (*before, after), _ = Edition.of(text)
                    found = [
                        q.Restoration(f"verbum{chr(97 + n % 26)}", 0.5 / (n + 1))
                        for n in range(top)
                    ]
                    written = [f"[{each.text}]" for each in found]
                    gaps = [
                        q.Gap(lead, word.typed, found, [0] * top, written)
                        for lead, word in zip(before, words, strict=True)
                    ]
                    return q.Restored(gaps, after, [], GAP.join([*before, after]))
                case q.Scan(""):
                    return q.Scanned([], 0, 0)
                case q.Scan(_, start):
                    stop = min(60, start + 20)
                    return q.Scanned(
                        list(map(flagged, range(start, stop))), stop, 60, str(id(self))
                    )
                case q.Find(text, top):
                    found = [q.Parallel(f"Att. {n}", f"[/x] {text} et", n < 2) for n in range(top)]
                    return q.Found(2, found, [[(5, 5 + len(text))]] * top, "latin", ["Ep."], 1)
            return super().answer(query, step)

    monkeypatch.setattr("tx_tui.tui.widgets.playground.controller.QueryClient", Client)


def words(screen):
    return " ".join(screen.replace("│", " ").split())


def flagged(n):
    flag = q.Flag(f"Ep. 1.{n}", f"mendum{n}", "", 20, f"rectum{n}", 2.0**n)
    return q.FlaggedPassage(flag, "ante [/x] " * 90, f" post{n}" * 180, n)


def blank_rows(visitor):
    return sum(not line.strip("│ ") for line in visitor.screen.splitlines())


@pytest.mark.parametrize("size", SIZES)
async def test_a_candidate_is_tried_in_the_text_and_written_into_it(size):
    async with visit("hf:bert", size=size) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        assert "b[..]e was bene" in visitor.screen
        assert visitor.app.query_one("Field").value == visitor.client.asked[-1].query.text
        assert blank_rows(visitor) <= 3
        await visitor.enter("a scri[..]s et [---].")
        await visitor.press("right", "down")
        assert "a [verbuma] et [verbumb]." in visitor.screen
        await visitor.press("w")
        assert visitor.client.asked[-1].query.text == "a scri[..]s et [verbumb]."
        await visitor.show(0)
        await visitor.press("o")
        assert q.Surprise("a [MASK] et verbumb.") in [each.query for each in visitor.client.asked]


@pytest.mark.parametrize("size", SIZES)
async def test_a_scan_reads_to_the_end_once_and_a_flag_opens_its_passage(size):
    async with visit("hf:bert", size=size) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        await visitor.press("o")
        await visitor.enter("work.txt")
        assert "All read: 60 flags" in visitor.screen
        assert blank_rows(visitor) <= 1
        await visitor.press("down")
        assert "Ep. 1.58 · 20 bits" in visitor.screen
        assert visitor.screen.count("mendum58") == (3 if size == SIZES[1] else 2)  # with a context

        await visitor.press("enter")
        assert "MASK was mendum58" in visitor.screen
        await visitor.show(len(visitor.playground.tabs) - 1)
        assert "Ep. 1.58 · 20 bits" in visitor.screen
        scans = [each.query for each in visitor.client.asked if isinstance(each.query, q.Scan)]
        assert [scan.start for scan in scans if scan.source] == [0, 20, 40, 60]


async def test_an_answer_does_not_stay_under_a_new_question_that_has_to_wait(monkeypatch):
    monkeypatch.setattr("tx_tui.tui.widgets.playground.controller.DELAY_NOTICE_SECONDS", 1e-9)
    async with visit("hf:bert", size=SIZES[1]) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        assert "verbuma" in visitor.screen
        visitor.client.held = True
        visitor.app.query_one("Field").value = "a scri[..]s"
        await visitor.pilot.press("i", "enter")
        await visitor.until(lambda: "verbuma" not in visitor.screen)
        visitor.client.held = False
        await visitor.until(lambda: "verbuma" in visitor.screen)


async def test_restore_says_how_to_mark_a_gap_in_a_small_terminal():
    async with visit("hf:bert", size=(80, 21)) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        assert "a dot for each letter" in visitor.screen


async def test_writing_in_the_last_gap_is_no_error():
    async with visit("hf:bert", size=SIZES[1]) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        await visitor.enter("a scri[..]s")
        await visitor.press("w")
        assert "Every gap is filled" in visitor.screen and "a [verbuma]" in visitor.screen
        assert visitor.client.asked[-1].query.text == ""  # the model refuses a text with no gap


@pytest.mark.parametrize("early", [["z", "z"], ["z", "z", "enter"]])
async def test_what_is_typed_while_the_model_loads_is_kept_for_it(early, monkeypatch):
    monkeypatch.setattr(FakeClient, "poll", lambda _: None)
    playground = Playground("hf:bert")
    playground.opening_view = "Restore"
    async with Stage(playground, False).run_test() as pilot:
        visitor = Visitor(pilot)
        playground.focus_input()
        await pilot.press(*early)
        monkeypatch.setattr(FakeClient, "poll", POLL)
        await visitor.settle()
        assert (playground.view.pin.text == "zz") == ("enter" in early)
        await visitor.press("z", "enter")
        assert (playground.view.TITLE, playground.view.pin.text) == ("Restore", "zzz")
        assert not visitor.app.counted


async def answer_prompt(visitor, key, text):
    await (visitor.press(key) if len(key) == 1 else visitor.choose(key))
    visitor.app.screen.query_one("Input").value = str(text)
    await visitor.press("enter")


@pytest.mark.parametrize("size", SIZES)
async def test_one_key_finds_a_candidates_parallels_in_the_chosen_library(size):
    async with visit("hf:bert", size=size) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        await visitor.enter("ad me scri[..]s quam")
        await answer_prompt(visitor, "l", "latin")
        assert visitor.client.asked[-1].query.library == "latin"
        await visitor.press("down", "p")
        studied = q.Studied(f"ad me {GAP} quam")
        assert visitor.client.asked[-1].query == q.Find(
            "verbumb", 100, "latin", studied, "ad me quam"
        )
        assert "2 times (1 restored or broken) in latin, without Ep." in words(visitor.screen)
        assert " ~ " in visitor.screen
        await visitor.enter("alia")
        assert visitor.client.asked[-1].query == q.Find("alia", 100, "latin")


async def test_verdicts_outlast_a_scan_and_go_out_with_the_list(tmp_path):
    async with visit("hf:bert", size=SIZES[1]) as visitor:
        await visitor.show(len(visitor.playground.tabs) - 1)
        await visitor.press("o")
        await visitor.enter("work.txt")
        await visitor.press("x", "w")
        await visitor.choose("Scan the work again")
        await answer_prompt(visitor, "Export the flags", tmp_path / "flags.csv")
        await visitor.press("p")
        query = visitor.client.asked[-1].query
        assert (query.text, query.studied) == ("rectum58", q.Studied(source="work.txt"))
    _, first, *_, last = (tmp_path / "flags.csv").read_text("utf-8-sig").splitlines()
    assert first.startswith("Ep. 1.58,") and "accepted" in first
    assert last.startswith("Ep. 1.59,") and "dismissed" in last


async def test_a_saved_scan_has_every_flag_and_not_only_those_on_the_screen():
    run = create_run(build_config("copy"), "mine")
    async with visit("hf:bert", size=SIZES[0]) as visitor:
        assert "Stu" in visitor.screen.splitlines()[0]
        await visitor.show(len(visitor.playground.tabs) - 1)
        await visitor.press("o")
        await visitor.enter("work.txt")
        keep_answer(run, visitor.playground.view)
    (saved,) = saved_answers(run)
    rows = ["".join(piece.text for piece in line).split() for line in saved.lines[1:]]
    assert [(row[0], row[-1]) for row in rows] == [(f"mendum{n}", f"1.{n}") for n in range(60)][
        ::-1
    ]
