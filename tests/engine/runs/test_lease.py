import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tx_tui.corpora.errors import UserError
from tx_tui.engine.runs.lease import SILENT_SECONDS, Lease, holder


@pytest.fixture
def lock(tmp_path):
    return tmp_path / "lock"


def forge(lock, silent=False, **changes):
    path = lock / "1" / "owner.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    if silent:
        os.utime(path, (0, time.time() - SILENT_SECONDS - 1))


def test_of_many_rivals_one_wins(lock):
    with ThreadPoolExecutor(8) as pool:
        for _ in range(20):
            attempts = [pool.submit(Lease.claim, lock) for _ in range(8)]
            (winner,) = (each.result() for each in attempts if not each.exception())
            assert sum(isinstance(each.exception(), UserError) for each in attempts) == 7
            winner.release()


def test_another_hosts_run_is_live_until_its_heartbeat_stops(lock):
    far = Lease.claim(lock)
    forge(lock, host="node-7", pid=2**22 + 1)
    with pytest.raises(UserError, match="already running on node-7"):
        Lease.claim(lock)
    forge(lock, silent=True)
    assert Lease.claim(lock).held()
    assert not far.held()


def test_a_reused_process_id_holds_nothing(lock):
    Lease.claim(lock)
    forge(lock, silent=True)
    assert holder(lock), "a suspended process still owns its run"
    forge(lock, silent=True, started=1.0)
    assert not holder(lock)


def test_a_copy_of_a_live_run_is_not_live(lock, tmp_path):
    Lease.claim(lock)
    assert not holder(shutil.copytree(lock, tmp_path / "copy"))


def test_a_lease_has_no_power_over_a_later_claim_at_its_path(lock):
    old = Lease.claim(lock)
    shutil.rmtree(lock)
    new = Lease.claim(lock)
    old.pass_to(os.getppid())
    old.release()
    assert (old.held(), new.held(), holder(lock).pid) == (False, True, os.getpid())
    assert Lease.inherit(lock, old.token) is None
    assert Lease.inherit(lock, new.token).held()
