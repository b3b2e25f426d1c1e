import io
import json
import sys
from typing import NamedTuple

import pytest

from tests.tui.cli.small_runs import small_run
from tx_tui.tui.cli.main import run


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def refusal(self):
        """The one line of an error."""
        assert self.code != 0 and not self.out
        assert self.err.startswith("tx-tui: ") and self.err.count("\n") == 1, self.err
        assert "Unexpected" not in self.err
        return self.err


@pytest.fixture
def tx(capsys, monkeypatch, tmp_path):
    """The command line in this process, which spares each test an import of torch."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        return Result(run(list(map(str, arguments))), *capsys.readouterr())

    return call


@pytest.fixture
def trained(home):
    return lambda name: small_run(name, home).name


@pytest.fixture
def opened(monkeypatch):
    """What the app is asked to show, as if there were a terminal."""
    calls = []
    monkeypatch.setattr("tx_tui.tui.cli.screen.is_terminal", lambda *_: True)
    monkeypatch.setattr("tx_tui.tui.app.run_app", lambda **options: calls.append(options))
    return calls
