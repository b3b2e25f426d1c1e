import os
import re
import shutil
import subprocess
import sys
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts import install_torch
from tests.engine.config.fake_gpus import plug_in
from tx_tui.engine.machine.gpus import TORCH_VERSION

ROOT = Path(__file__).parents[2]
PLAIN = [f"torch=={TORCH_VERSION}"]


def installed(monkeypatch, version):
    def look_up(name):
        if not version:
            raise metadata.PackageNotFoundError(name)
        return version

    monkeypatch.setattr(metadata, "version", look_up)


@pytest.fixture
def linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(shutil, "which", lambda _: None)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Like PyTorch's, with only the CPU build. pip has no other source."""
    (folder := tmp_path / "index/cpu/torch").mkdir(parents=True)
    wheel = f"torch-{TORCH_VERSION}+cpu-py3-none-any.whl"
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if re.match("(?i)pip_|.*_proxy$", name)]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{address}/empty")
        yield address
        server.shutdown()


@pytest.mark.parametrize(
    ("cards", "driver", "build"),
    [
        ([], None, "cpu"),
        (["H100"], "580.65.06", None),
        (["H100"], "550.54.15", "cu126"),
        (["V100"], "580.65.06", "cu126"),
        (["GTX 1080", "T4"], "580.65.06", "cu126"),
        (["RTX 5090"], "570.86", None),  # fits once the driver is updated
        (["T4"], None, None),
    ],
)
def test_the_build_is_chosen_by_the_machine(linux, monkeypatch, tmp_path, cards, driver, build):
    plug_in(monkeypatch, tmp_path, cards, driver)
    assert install_torch.wanted_build() == build


def test_a_login_node_and_a_mac_take_the_build_on_pypi(linux, monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, [])
    with monkeypatch.context() as cluster:
        cluster.setattr(shutil, "which", {"sbatch": "/usr/bin/sbatch"}.get)
        assert install_torch.wanted_build() is None
    monkeypatch.setattr(sys, "platform", "darwin")
    assert install_torch.wanted_build() is None


def test_a_build_comes_from_the_index_that_has_it(index):
    assert install_torch.pip_arguments("cpu", f"{index}/") == [
        f"torch=={TORCH_VERSION}+cpu",
        *("--index-url", f"{index}/cpu"),
    ]


def test_a_build_out_of_reach_gives_way_to_pypi_unless_it_was_asked_for(monkeypatch, capsys):
    asked = []

    def time_out(command, **_):
        asked.extend(command)
        raise subprocess.TimeoutExpired(command, 20)

    installed(monkeypatch, None)
    monkeypatch.setattr(install_torch, "wanted_build", lambda: "cpu")
    monkeypatch.setattr(subprocess, "run", time_out)
    assert install_torch.pip_arguments("", "none") == PLAIN
    assert "cpu build can't be reached" in capsys.readouterr().out
    assert asked and "--index-url" not in asked
    with pytest.raises(SystemExit, match="cu126 can't be reached"):
        install_torch.pip_arguments("cu126", "none")


@pytest.mark.parametrize(("asked", "succeeds"), [("", True), ("cpu", False)])
def test_a_failed_download_gives_way_to_pypi_unless_it_was_asked_for(monkeypatch, asked, succeeds):
    def pip(command):
        return subprocess.CompletedProcess(command, 0 if command[-1:] == PLAIN else 1)

    monkeypatch.setattr(install_torch, "pip_arguments", lambda *_: [f"{PLAIN[0]}+cpu"])
    monkeypatch.setattr(subprocess, "run", pip)
    assert install_torch.install(asked, "none") is succeeds


def test_a_build_that_the_user_installed_is_kept(monkeypatch):
    installed(monkeypatch, f"{TORCH_VERSION}+rocm7.2")
    monkeypatch.setattr(install_torch, "wanted_build", lambda: "cpu")
    monkeypatch.setattr(install_torch, "find_source", lambda *_: [])
    assert install_torch.pip_arguments("", "none") == PLAIN


def test_the_locks_hold_what_pyproject_asks_for():
    def pins(name):
        lines = map(Requirement, (ROOT / name).read_text().splitlines())
        return {pin.name: next(iter(pin.specifier)).version for pin in lines}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    running, tools = pins("requirements.lock"), pins("requirements-dev.lock")
    assert running["torch"] == TORCH_VERSION and "pytest" not in running
    for wanted, locked in [
        (project["dependencies"], running),
        (project["optional-dependencies"]["dev"], running | tools),
    ]:
        for need in map(Requirement, wanted):
            version = locked.get(canonicalize_name(need.name))
            assert version and version in need.specifier, f"{need}: run `make lock`"
