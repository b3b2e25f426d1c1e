"""Errors, help, completion, and what a command imports."""

import os
import subprocess
import sys
import termios
import tomllib
from pathlib import Path

import pytest

from tx_tui.engine.config.settings import build_config, known_settings
from tx_tui.engine.runs.store.collection import create_run

TX_TUI = str(Path(sys.executable).with_name("tx-tui"))


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("trian copy", "'train'"),
        ("train", "TASK"),
        ("train poetry", "copy, translate, mlm, gpt, chat, label, cicero"),
        ("train copy --stepz 3", "--steps"),
        ("train copy --steps", "tx-tui train --help"),
        ("train copy --steps many", "--steps"),
        ("train copy --steps 0", "at least 1"),
        ("train copy --minutes 0", "above 0"),
        ("train copy --minutes nan", "above 0"),
        ("train copy --steps 3 --minutes 1", "one of them"),
        ("train copy --headless --detach", "one of them"),
        ("train copy --preset fast", "quick, best, large, textbook"),
        ("train copy --set lr", "KEY=VALUE"),
        ("train copy --set widht=8", "model.width"),
        ("train copy --device gpu", "cuda"),
        ("train copy --device cuda:99", "auto"),
        ("train copy --nproc 0", "at least 1"),
        ("train copy --name ../escape", "can't name a run"),
        ("train copy --config absent.toml", "absent.toml"),
        ("train translate --pair de-xx", "de, en, fr, cs"),
        ("train cicero --data absent.txt", "absent.txt"),
        ("train cicero --encoding klingon", "utf-8"),
        ("resume ghost", "tx-tui runs"),
        ("stop ghost", "tx-tui runs"),
        ("open ghost", "tx-tui runs"),
        ("open hf:a hf:b", "beside one run"),
        ("metrics absent.csv", "absent.csv"),
        ("eval ghost --split train", "'val', 'test'"),
        ("translate ghost", "tx-tui runs"),
        ("data fetch pliny", "atticus"),
        ("data show numbers", "--task"),
        ("data show numbers --task cicero", "running text"),
        ("settings copy --preset fast", "quick"),
        ("", "needs a terminal"),
    ],
)
def test_a_wrong_command_gives_one_line_and_leaves_no_run(tx, home, command, named):
    assert named in tx(*command.split()).refusal()
    assert not list(home.glob("runs/*"))


@pytest.mark.parametrize("before", [[], ["open"], ["train", "copy", "--preset"], ["metrics"]])
def test_an_error_repeats_no_control_character(tx, before):
    assert tx(*before, "a/\x1b[2J\x9b\nb\udcff").refusal()[:-1].isprintable()


def test_a_fault_of_ours_is_one_line_unless_debugging(tx, monkeypatch):
    monkeypatch.setattr("tx_tui.engine.runs.store.collection.list_runs", lambda: 1 / 0)
    code, _, err = tx("runs")
    assert code == 1 and err.count("\n") == 1
    assert "ZeroDivisionError" in err and "TX_TUI_DEBUG" in err
    monkeypatch.setenv("TX_TUI_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        tx("runs")


def test_the_version_is_the_projects(tx):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert tx("--version") == (0, f"tx-tui {project['version']}\n", "")


def test_help_keeps_its_brackets(tx):
    assert "[MASK]" in tx("fill-mask", "--help").out


def test_settings_lists_each_with_the_presets_value(tx):
    rows = dict(
        line.split()[:2] for line in tx("settings", "mlm", "--preset", "textbook").out.splitlines()
    )
    assert {"train.mask_rate", "seed"} <= rows.keys() < {"SETTING", *known_settings()}
    assert "train.batch_tokens" not in rows
    assert "mask_rate" not in tx("settings", "translate").out
    assert len(tx("settings").out.splitlines()) == 1 + len(known_settings())
    assert (rows["train.lr"], rows["data.source"]) == ("1e-05", "atticus")


def test_doctor_reports_the_machine_and_no_secret(tx, home, monkeypatch):
    import torch

    monkeypatch.setenv("TX_TUI_MIRROR", "http://me:hunter2@127.0.0.1:9/corpora")
    monkeypatch.setattr(os, "ctermid", lambda: os.devnull)
    code, out, _ = tx("doctor")
    rows = dict(line.split(maxsplit=1) for line in out.splitlines())
    assert code == 0 and "hunter2" not in out
    assert torch.__version__.startswith(rows["torch"])
    assert rows["precision"] in ("fp32", "bf16", "fp16")
    assert rows["device"].startswith("cuda" if torch.cuda.is_available() else "cpu")
    assert rows["terminal"].startswith("none") and str(home / "cache") in rows["cache"]


def test_doctor_finds_the_terminal_though_its_report_is_piped(tx, monkeypatch):
    master, terminal = os.openpty()
    try:
        termios.tcsetwinsize(terminal, (31, 97))
        monkeypatch.setattr(os, "ctermid", lambda: os.ttyname(terminal))
        assert "97x31" in tx("doctor")[1]
    finally:
        os.close(master)
        os.close(terminal)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tra", "train translate"),
        ("train c", "copy chat cicero"),
        ("train copy --preset t", "textbook"),
        ("train copy --set train.warm", "train.warmup="),
        ("resume mi", "mine"),
        ("open mine m", "mine"),
        ("data fetch mu", "multi30k multi30k-tok"),
    ],
)
def test_completion(tx, monkeypatch, capsys, typed, offered):
    create_run(build_config("copy"), "mine")
    monkeypatch.setenv("_TX_TUI_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"tx-tui {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        tx()
    assert capsys.readouterr().out.split() == offered.split()


def imported_by(*commands):
    script = (
        "import sys; from tx_tui.tui.cli.main import run\n"
        f"for command in {commands!r}: run(command.split())\n"
        "print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "Unexpected" not in done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_commands_without_a_model_import_neither_torch_nor_the_app():
    create_run(build_config("copy"), "mine")
    heavy = {"torch", "transformers", "datasets", "nltk", "textual", "plotext"}
    commands = ["--help", "runs", "metrics mine", "stop mine", "data list", "settings"]
    assert not heavy & imported_by(*commands, "train copy --set lr=-1", "eval ghost")
    assert not (heavy | {"typer"}) & imported_by("open mine")


@pytest.mark.parametrize("command", ["data show numbers --task translate", "--version"])
def test_a_closed_pipe_is_quiet(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([TX_TUI, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "tx_tui.tui", "settings"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "No space left" in done.stderr
