import atexit
import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and spinning OpenMP threads would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["TX_TUI_NOTIFY"] = ""  # or the developer's phone would ring for each test

# Now, or a command that is first imported in a test would keep that test's patches.
import tx_tui.tui.cli.parser
import tx_tui.tui.cli.sweeps  # noqa: F401

# With torch and transformers loaded, each full collection walks millions of objects.
gc.set_threshold(50_000)
atexit.register(gc.freeze)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=200)
settings.load_profile("seeded")

QUALITY_TIMEOUT_SECONDS = 3 * 3600  # a `best` preset, on a slow CPU
SHARED = Path(__file__).resolve().parents[2] / "shared"
MIRROR = Path(os.environ.get("TX_TUI_MIRROR", SHARED / "corpora")).resolve()


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("quality"):
            item.add_marker(pytest.mark.timeout(QUALITY_TIMEOUT_SECONDS))


def pytest_collection_finish():
    gc.freeze()  # the libraries stay to the end


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut could tell the difference. The processes that tests start still wait."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def home(tmp_path, shared_cache, monkeypatch):
    """Each test has its own runs; prepared corpora are shared, as they are slow to make."""
    folder = tmp_path / "home"
    folder.mkdir()
    (folder / "cache").symlink_to(shared_cache)
    monkeypatch.setenv("TX_TUI_HOME", str(folder))
    monkeypatch.setenv("TX_TUI_NOTIFY", "")
    monkeypatch.setenv("TX_TUI_MIRROR", str(MIRROR))
    return folder


@pytest.fixture(scope="session")
def mirror():
    if not (MIRROR / "perseus").is_dir():
        pytest.skip("the real corpora are absent: set TX_TUI_MIRROR to a folder that has them")
    return MIRROR


@pytest.fixture(scope="session")
def samples():
    folder = MIRROR.parent / "samples"
    if not folder.is_dir():
        pytest.skip("the sample files are absent: they lie in samples/, beside TX_TUI_MIRROR")
    return folder
