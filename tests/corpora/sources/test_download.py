import base64
import gzip
import hashlib
import logging
import socket
from dataclasses import replace

import pytest

from tests.corpora.helpers import pairs, refusal, texts
from tx_tui.corpora.errors import Cancelled
from tx_tui.corpora.sources import connection
from tx_tui.corpora.sources.catalog import CATALOG, PinnedFile, is_cached
from tx_tui.corpora.sources.download import fetch
from tx_tui.corpora.sources.reading import check_source
from tx_tui.corpora.spec import DataSpec

CONTENT = b"Si vales, bene est.\n" * 10_000
PAGE = b"<!DOCTYPE html>\n<html><body><p>Accept our cookies</p></body></html>"
BROKEN = {
    "answered 403": (403, b"Forbidden", {}),
    "is empty": b"",
    "was cut short": (200, CONTENT[:100], {"Content-Length": len(CONTENT)}),
    "sent a web page": PAGE,
}


@pytest.fixture
def pin(cache, monkeypatch):
    """Adds a corpus called `tiny` to the catalog, whose upstream is the given server."""
    monkeypatch.delenv("TX_TUI_MIRROR")

    def pin(url):
        checksum = hashlib.sha256(CONTENT).hexdigest()
        file = PinnedFile("tiny/a.txt", f"{url}/up/a.txt", len(CONTENT), checksum)
        monkeypatch.setitem(CATALOG, "tiny", replace(CATALOG["atticus"], files=(file,)))
        return file

    return pin


def stored(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_the_catalog_pins_the_mirrors_files(mirror):
    files = {file.path: file for entry in CATALOG.values() for file in entry.files}
    listed = dict(map(str.split, (mirror / "SHA256SUMS").read_text().splitlines()))
    files = {path: file for path, file in files.items() if (mirror / path).exists()}
    assert {file.sha256 for file in files.values()} == set(listed)
    assert all((mirror / path).stat().st_size == file.size_bytes for path, file in files.items())


def test_a_download_reports_progress_and_happens_once(server, pin):
    pin(server.url)
    server.routes["/up/a.txt"] = CONTENT
    seen = []
    assert not is_cached("tiny")
    (path,) = fetch("tiny", lambda *report: seen.append(report))
    assert path.read_bytes() == CONTENT
    assert len(seen) > 2 and seen == sorted(seen)
    assert seen[-1] == ("Downloading tiny", len(CONTENT), len(CONTENT))
    assert is_cached("tiny") and fetch("tiny") == [path] and len(server.requests) == 1


@pytest.mark.parametrize(
    ("cause", "answer"),
    [
        *BROKEN.items(),
        ("was cut short", CONTENT[:100]),
        ("wrong checksum", CONTENT.upper()),
        ("larger than", CONTENT * 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_download_is_never_cached(server, pin, cache, cause, answer):
    file = pin(server.url)
    server.routes["/up/a.txt"] = answer
    message = refusal(fetch, "tiny")
    assert cause in message and file.url in message and f"by hand as {file.cached}" in message
    assert not stored(cache)


def test_a_cancelled_download_leaves_nothing(server, pin, cache):
    pin(server.url)
    server.routes["/up/a.txt"] = CONTENT

    def cancel_midway(what, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        fetch("tiny", cancel_midway)
    assert not stored(cache)


def test_a_file_brought_by_hand_is_used_and_a_damaged_one_replaced(server, pin):
    file = pin(server.url)
    file.cached.parent.mkdir(parents=True)
    file.cached.write_bytes(CONTENT)
    assert fetch("tiny") == [file.cached] and not server.requests
    file.cached.write_bytes(b"damaged")
    server.routes["/up/a.txt"] = CONTENT
    assert fetch("tiny")[0].read_bytes() == CONTENT


@pytest.mark.parametrize(("mirrored", "asked"), [(CONTENT, 1), (PAGE, 2)], ids=["sound", "broken"])
def test_the_mirror_comes_first(server, pin, monkeypatch, mirrored, asked):
    pin(server.url)
    monkeypatch.setenv("TX_TUI_MIRROR", f"{server.url}/mirror/")
    server.routes |= {"/mirror/tiny/a.txt": mirrored, "/up/a.txt": CONTENT}
    assert fetch("tiny")[0].read_bytes() == CONTENT
    assert [path for _, path, _ in server.requests] == ["/mirror/tiny/a.txt", "/up/a.txt"][:asked]


def test_a_mirrors_password_is_sent_but_never_shown(server, pin, monkeypatch, caplog):
    pin(server.url)
    monkeypatch.setenv("TX_TUI_MIRROR", server.url.replace("//", "//me:sesame@"))
    with caplog.at_level(logging.DEBUG):
        message = refusal(fetch, "tiny")
    assert caplog.text and "sesame" not in message + caplog.text
    logins = [headers["Authorization"] for _, _, headers in server.requests]
    assert logins == [f"Basic {base64.b64encode(b'me:sesame').decode()}", None]


def test_without_a_network_the_generated_corpora_are_offered(pin, dead_url):
    pin(dead_url)
    message = refusal(fetch, "tiny")
    assert "can't be reached" in message and "copy or numbers" in message


def test_a_silent_host_is_given_up_on(pin, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pin(f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "can't be reached" in refusal(fetch, "tiny")


def test_urls_are_read_by_their_names(server, cache):
    server.routes |= {
        "/a,b.txt.gz": gzip.compress(b"one\ntwo\n"),
        "/moved.txt": (302, b"", {"Location": "/en"}),
        "/en": b"dog\n",
        "/de": b"Hund\n",
        "/text.php": PAGE,
    }
    assert texts(f"{server.url}/a,b.txt.gz?v=1") == ["one", "two"]
    assert texts(f"{server.url}/text.php") == ["Accept our cookies"]
    assert pairs(f"{server.url}/de,{server.url}/moved.txt") == [("Hund", "dog")]
    server.routes.clear()
    assert texts(f"{server.url}/text.php") == ["Accept our cookies"]


@pytest.mark.parametrize("cause", BROKEN)
@pytest.mark.parametrize(("reader", "name"), [(texts, "a.xml"), (pairs, "a.de")])
def test_a_broken_url_is_never_cached(server, cache, cause, reader, name):
    server.routes[f"/{name}"] = BROKEN[cause]
    message = refusal(reader, f"{server.url}/{name}")
    assert f"{server.url}/{name} {cause}" in message and "by hand" in message
    assert not stored(cache)


def test_a_url_over_the_limit_is_refused_by_its_announced_size(server, cache):
    server.routes["/a.txt"] = (200, CONTENT, {"Content-Length": 10**10})
    assert "larger than" in refusal(texts, f"{server.url}/a.txt")


@pytest.mark.parametrize(
    "source",
    [
        "http://me:sesame@127.0.0.1/a.txt",
        "ftp://me:se,sesame@127.0.0.1/a.txt",
        "http://127.0.0.1/a.txt?x=1&access_token=sesame",
        "hub:me/data:hf_sesame" + "a" * 28,
    ],
)
def test_a_source_with_a_secret_is_refused_unquoted(source):
    message = refusal(check_source, DataSpec(source=source), "texts")
    assert "login or a token" in message and "sesame" not in message
