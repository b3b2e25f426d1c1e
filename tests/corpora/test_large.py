import json
import subprocess
import sys

import pytest

from tests.corpora.helpers import sentences

PREPARE = """
import json, resource, sys
from tx_tui.corpora.errors import Cancelled
from tx_tui.corpora.prepare import DataSpec, prepare

def cancel_midway(what, done, total):
    if what in ("Splitting words", "Counting words") and done > total / 100:
        raise Cancelled

spec, kind, reports, cancelled = DataSpec(source=sys.argv[1]), sys.argv[2], [], False
try:
    prepare(spec, kind, cancel_midway)
except Cancelled:
    cancelled = True
tokens = prepare(spec, kind, lambda *report: reports.append(report)).summary.splits["train"].tokens
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak *= 1 if sys.platform == "darwin" else 1024
print(json.dumps({"cancelled": cancelled, "reports": len(reports), "tokens": tokens, "peak": peak}))
"""


@pytest.mark.quality
@pytest.mark.parametrize("kind", ["texts", "pairs"])
def test_100_mb_prepare_with_progress_in_under_2_gb(tmp_path, cache, kind):
    path, lines = tmp_path / "large.txt", sentences(10**8, words=300_000)
    with path.open("w", encoding="utf-8") as file:
        file.write("ψυχή—𐌀\tsoul\n")  # with which Python needs four bytes for each character
        size = 0
        while size < 100_000_000:
            size += file.write(next(lines) + (f"\t{next(lines)}\n" if kind == "pairs" else "\n"))
    result = json.loads(subprocess.check_output([sys.executable, "-c", PREPARE, path, kind]))
    print(result)
    assert result["cancelled"] and result["reports"] > 100 and result["tokens"] > 10**7
    assert result["peak"] < 2 * 10**9
