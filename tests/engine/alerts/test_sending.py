"""Alerts on their way, to a server on loopback or to a command."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from tests.engine import small
from tests.waiting import wait_until
from tx_tui.engine import UserError
from tx_tui.engine.alerts.delivery import deliver, request_for
from tx_tui.engine.alerts.lookout import Alert
from tx_tui.engine.alerts.target import check_target
from tx_tui.engine.runs.lease import holder
from tx_tui.engine.runs.store.collection import find_run, list_runs
from tx_tui.engine.watching.script_runs import script_config
from tx_tui.tui.cli.main import run as cli

ALERT = Alert("a $(touch x) `touch y`", "failed", 3, "It ended; <!channel> ἦ")
TINY = [f"--set={key}={value}" for key, value in small.TINY.items()]


def stored_text(home):
    files = [path for path in (home / "runs").rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


def test_a_post_has_the_json_the_login_and_the_query(server):
    url = server.url.replace("//", "//me:p%40ss@") + "?tpl=yes&m={{.text}} ἦ"
    assert deliver(ALERT, url) == ""
    assert server.alerts == [{"run": ALERT.run, "event": "failed", "step": 3, "text": ALERT.text}]
    path, headers = server.requests[0]
    assert parse_qs(urlsplit(path).query) == {"tpl": ["yes"], "m": ["{{.text}} ἦ"]}
    assert headers["Content-Type"] == "application/json"
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"me:p@ss"


@pytest.mark.parametrize("code", [302, 500])
def test_a_refusal_is_named_and_not_repeated(server, code):
    server.code = code
    assert deliver(ALERT, server.url) == f"the server answered {code}"
    assert len(server.alerts) == 1


def test_slack_gets_no_markup():
    request = request_for(ALERT, "https://hooks.slack.com/services/x")  # which is not sent
    assert json.loads(request.data)["text"] == "It ended; &lt;!channel&gt; ἦ"


def test_a_command_gets_the_name_on_stdin_only(tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    assert deliver(ALERT, "cat | cat >> got") == ""
    assert json.loads((folder / "got").read_bytes())["run"] == ALERT.run
    assert [path.name for path in folder.iterdir()] == ["got"]
    assert deliver(ALERT, "exit 3") == "the command ended with code 3"


@pytest.mark.parametrize(
    "target", ["ftp://secret", "https:///secret", "http://secret:x", "secret.org/x", "a@secret.org"]
)
def test_a_wrong_target_is_refused_without_being_quoted(target):
    with pytest.raises(UserError) as caught:
        check_target(target)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "words",
    [
        ["--notify", "https://example.org/my-topic"],
        ["--notify=mail -s x my-topic@example.org"],
        ["env", "TX_TUI_NOTIFY=https://example.org/my-topic", "python"],
        ["sh", "-c", "tx-tui train copy --notify 'mail my-topic'"],
    ],
)
def test_no_stored_command_has_the_target(words):
    assert "my-topic" not in repr(script_config(["x", *words]))


def test_our_own_run_does_not_wait_for_a_failing_target(server, home, monkeypatch):
    server.code = 500
    server.may_answer.clear()
    arguments = ["train", "copy", "--name", "own", *TINY, "--notify", server.url]
    monkeypatch.setattr(sys, "argv", ["tx-tui", *arguments])
    assert cli(arguments) == 0
    wait_until(lambda: server.alerts)
    assert cli(["resume", "own", "--steps", "80", "--lr-factor", "1e12"]) == 1
    server.may_answer.set()
    assert server.all_told() == [("own", "finished"), ("own", "diverged")]
    assert "not delivered: the server answered 500" in find_run("own").log_path.read_text()
    assert b"my-topic" not in stored_text(home)


def test_a_command_that_is_killed_with_its_supervisor(server, home):
    script = "env; echo ready; exec sleep 60"
    assert cli(["run", "--detach", "--notify", server.url, "--", "sh", "-c", script]) == 0
    [run] = list_runs()
    wait_until(lambda: "ready" in run.output_path.read_text() and holder(run.command_lock_dir))
    for owner in [holder(run.lock_dir), holder(run.command_lock_dir)]:
        os.kill(owner.pid, signal.SIGKILL)
    assert server.all_told() == [(run.name, "failed")]
    assert b"my-topic" not in stored_text(home)


def test_a_target_that_the_command_sets_with_env(server, home):
    command = ["env", "A=1", f"TX_TUI_NOTIFY={server.url}", "sh", "-c", "env; exit $A"]
    assert cli(["run", "--name", "job", "--", *command]) == 1
    assert cli(["run", "--name", "next", "--", "true"]) == 0
    assert server.all_told() == [("job", "failed")]
    assert b"my-topic" not in stored_text(home)


@pytest.mark.parametrize("is_also_given", [False, True])
def test_a_target_that_a_launcher_sets_for_its_watch(server, tmp_path, is_also_given):
    (launcher := tmp_path / "job.sh").write_text(
        f"export TX_TUI_NOTIFY={server.url}\n"
        f"{sys.executable} -c 'from tx_tui.engine import watch; watch(\"w\").close()'"
    )
    options = ["--notify", server.url if is_also_given else ""]
    assert cli(["run", "--name", "job", *options, "--", "sh", str(launcher)]) == 0
    path = str(find_run("job").path)
    processes = partial(psutil.process_iter, ["cmdline"])
    wait_until(lambda: not any(path in (one.info["cmdline"] or ()) for one in processes()))
    assert server.all_told() == [("job", "finished")]


def test_a_commands_second_watch_says_that_it_has_no_alerts(server):
    script = "from tx_tui.engine import watch; watch('first').close(); watch('second').close()"
    command = [sys.executable, "-c", script]
    assert cli(["run", "--name", "job", "--notify", server.url, "--", *command]) == 0
    output = find_run("job").output_path.read_text()
    assert output.count("no alerts") == 1
    assert "second is a run of its own, so no alerts" in output
    assert server.all_told() == [("job", "finished")]


def test_a_watch_has_told_its_failure_before_its_process_ends(server, monkeypatch):
    monkeypatch.setenv("TX_TUI_NOTIFY", server.url)
    script = "from tx_tui.engine import watch\nwatch('w').log(7, {'loss': 1.0})\n1 / 0"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 1
    text = "w failed at step 7. ZeroDivisionError: division by zero"
    assert wait_until(lambda: server.alerts) == [
        {"run": "w", "event": "failed", "step": 7, "text": text}
    ]


@pytest.mark.quality
def test_a_sweep_tells_each_trouble_and_one_end(server, home):
    vary = ["--vary", "lr=0.001,0.002,1e6"]
    assert cli(["sweep", "copy", "--name", "s", *TINY, *vary, "--notify", server.url]) == 0
    assert server.all_told() == [("s-3", "diverged"), ("s", "finished")]
    assert server.alerts[-1]["text"] == "Sweep s has ended: 2 finished, 1 diverged."
    assert b"my-topic" not in stored_text(home)


@pytest.mark.quality
def test_all_come_within_five_seconds_when_the_terminal_is_gone(server, tmp_path):
    import pexpect

    (tmp_path / "train.py").write_text(
        "import time\n"
        "from tx_tui.engine import watch\n"
        "def note(): print(time.time(), file=open('times', 'a'), flush=True)\n"
        "with watch('w') as run:\n"
        "    for step in (1, 2): run.log(step, {'loss': 1.0})\n"
        "    print('ready'); time.sleep(3)\n"
        "    run.log(3, {'loss': float('nan')}); note()\n"
        "    time.sleep(70)\n"
        "note()\n"
    )
    command = ["-m", "tx_tui.tui", "run", "--notify", server.url, "--", sys.executable, "train.py"]
    terminal = pexpect.spawn(
        sys.executable, command, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}
    )
    terminal.expect("ready", timeout=90)
    terminal.close(force=True)
    time.sleep(60)
    wait_until(lambda: len(server.alerts) == 3)
    assert [alert["event"] for alert in server.alerts] == ["diverged", "stalled", "finished"]
    assert server.alerts[1]["text"].endswith("The script stands at train.py:8.")
    lost, ended = map(float, (tmp_path / "times").read_text().split())
    delays = [
        got - known for got, known in zip(server.times, [lost, lost + 60, ended], strict=True)
    ]
    print(delays)
    assert max(delays) < 5
