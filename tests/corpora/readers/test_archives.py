import gzip
import io
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.corpora.helpers import pairs, refusal, texts, written
from tests.corpora.readers.helpers import records_of
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.readers import archives, file_reader
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

NAMES = ["a.zip", "a.tar", "a.tar.gz", "a.TGZ", "a.tar.bz2", "a.tar.xz"]


def packed(name, members, method=zipfile.ZIP_DEFLATED):
    content, suffix = io.BytesIO(), name.lower().rpartition(".")[2]
    if suffix == "zip":
        with zipfile.ZipFile(content, "w", method) as archive:
            for path, data in members.items():
                archive.writestr(path, data)
    else:
        mode = {"tar": "w", "tgz": "w:gz"}.get(suffix, f"w:{suffix}")
        with tarfile.open(fileobj=content, mode=mode) as archive:
            for path, data in members.items():
                info = tarfile.TarInfo(path)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize("name", NAMES)
def test_an_archive_is_read_like_a_folder(write, name):
    members = {"./b/2.txt.gz": gzip.compress(b"duo"), "1.xml": b"<p>unus</p>", "README.md": b"no"}
    members |= {"__MACOSX/._1.xml": b"\0", "scan.pdf": b"%PDF", "more.zip": b"PK"}
    records = records_of(write(name, packed(name, members)))
    assert written(records) == ["unus", "duo"]
    assert records.dropped == {f"other files in {name} (.pdf, .zip)": 2}


def test_parallel_members_bring_their_splits(write):
    names = [f"{split}.{side}" for split in ("train", "eval") for side in ("en", "de", "ids")]
    path = write("a.zip", packed("a.zip", {name: name.encode() for name in names}))
    assert read(DataSpec(source=str(path)), "pairs").splits == {
        "train": [("train.de", "train.en")],
        "val": [("eval.de", "eval.en")],
    }
    assert "--pair" in refusal(pairs, path, pair="fr-en")


def test_a_lone_member_needs_no_suffix(write):
    path = write("a.zip", packed("a.zip", {"deu": b"ein Hund\ta dog", "_about.txt": b"no"}))
    assert pairs(path) == [("ein Hund", "a dog")]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_no_members_path_touches_the_disk(write, tmp_path, name):
    outside = write("outside.txt", "mine")
    path = write(name, packed(name, {"../outside.txt": b"unus", str(outside): b"duo"}))
    before = set(tmp_path.rglob("*"))
    assert sorted(texts(path)) == ["duo", "unus"]
    assert set(tmp_path.rglob("*")) == before and outside.read_text() == "mine"


def test_an_archive_in_a_folder_is_only_counted(write):
    write("a.zip", packed("a.zip", {"a.txt": b"unus"}))
    records = records_of(write("a.txt", "unus").parent)
    assert written(records) == ["unus"] and records.dropped.total() == 1


@pytest.mark.parametrize("name", NAMES)
def test_limits(write, monkeypatch, name):
    path = write(name, packed(name, {"a.txt": b"a" * 20_000, "b.txt": b"b" * 20_000}))
    monkeypatch.setattr(file_reader, "MAX_CORPUS_BYTES", 60_000)
    assert len(texts(path)) == 2
    assert "unpacked" in refusal(texts, f"{path},{write('c.txt', 'c' * 30_000)}")
    monkeypatch.setattr(file_reader, "MAX_CORPUS_BYTES", 30_000)
    assert "unpacked" in refusal(texts, path)
    monkeypatch.setattr(file_reader, "MAX_CORPUS_BYTES", 60_000)
    monkeypatch.setattr(archives, "MAX_FILES", 1)
    assert "over 1 files" in refusal(texts, path)


def test_a_method_that_ignores_the_limit_is_refused(write):
    path = write("a.zip", packed("a.zip", {"a.txt": b"unus"}, zipfile.ZIP_BZIP2))
    assert "unpack it yourself" in refusal(texts, path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(NAMES), st.integers(0, 1100), st.integers(1, 255), st.booleans())
def test_a_damaged_archive_gives_text_or_a_refusal(write, name, at, change, is_cut):
    content = bytearray(packed(name, {"a.txt": b"unus duo"}))
    at %= len(content)
    content[at] ^= change
    with suppress(UserError):
        assert len(texts(write(name, bytes(content[:at] if is_cut else content)))) == 1
