import json
import os
import stat

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.engine import small
from tx_tui.corpora.common.home import runs_dir
from tx_tui.corpora.errors import UserError
from tx_tui.engine.hosting.launch import claim
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.inbox.commands import Stop
from tx_tui.engine.runs.store.collection import (
    create_run,
    delete_run,
    find_run,
    list_runs,
    rename_run,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a./\\ -~\0\né", max_size=6))
def test_a_name_never_leaves_the_runs_folder(name):
    try:
        run = create_run(small.config(), name)
    except UserError:
        return
    assert run.path.resolve().parent == runs_dir().resolve()
    assert find_run(name).name == name


def test_delete_follows_no_link(tmp_path):
    run, far = small.new_run(), small.new_run()
    far = RunFolder(far.path.rename(tmp_path / "far"))
    run.checkpoints_dir.symlink_to(far.path)
    (runs_dir() / "link").symlink_to(far.path)
    for listed in list_runs():
        delete_run(listed)
    assert not list(runs_dir().iterdir())
    assert far.config().task == "copy"


def test_a_live_run_is_neither_renamed_nor_deleted():
    run = small.new_run()
    lease = claim(run)
    for action in delete_run, lambda run: rename_run(run, "new"):
        with pytest.raises(UserError, match="is live"):
            action(run)
    lease.release()
    assert rename_run(run, "new") == find_run("new")


def test_others_can_write_nothing_in_a_run_whatever_the_umask():
    umask = os.umask(0)
    try:
        run = small.train(small.new_run(steps=1))
    finally:
        os.umask(umask)
    assert stat.S_IMODE((run.path / "inbox").stat().st_mode) == 0o700
    assert [path for path in [run.path, *run.path.rglob("*")] if path.stat().st_mode & 0o022] == []


def test_commands_meant_for_an_earlier_engine_are_dropped():
    run = small.train(small.new_run(steps=1))
    run.mailbox.send(Stop())
    assert small.train(run, steps=5).status().state == "finished"


def test_a_run_holds_only_json_safetensors_and_its_log():
    run = small.train(small.new_run(steps=1))
    suffixes = {path.suffix for path in run.path.rglob("*") if path.is_file()}
    assert suffixes <= {".json", ".jsonl", ".safetensors", ".log"}


def test_a_newer_format_is_refused_by_name():
    run = small.new_run()
    (run.path / "config.json").write_text(json.dumps({"format": 2, "new": True}))
    with pytest.raises(UserError, match=r"has format 2.*Upgrade"):
        claim(run)


def test_a_folder_that_is_no_run_blocks_its_name_only_if_it_holds_something():
    (runs_dir() / "empty").mkdir(parents=True)
    assert create_run(small.config(), "empty") == find_run("empty")
    (runs_dir() / "copy-1").mkdir()
    (runs_dir() / "copy-1" / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="is not a run"):
        create_run(small.config(), "copy-1")
    assert create_run(small.config()).name == "copy-2"
    assert sorted(path.name for path in runs_dir().iterdir()) == ["copy-1", "copy-2", "empty"]


@pytest.mark.parametrize("name", ["config.json", "status.json"])
def test_a_file_nested_thousands_deep_is_only_damaged(name):
    run = small.new_run()
    (run.path / name).write_text('{"x":' * 100_000 + "1" + "}" * 100_000)
    if name == "config.json":
        with pytest.raises(UserError, match="is damaged"):
            run.config()
    else:
        assert run.status().state == "interrupted"
