"""Busy hosts, proxies, certificates and encodings, all on loopback."""

import gzip
import hashlib
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.corpora.helpers import refusal, texts
from tx_tui.corpora.errors import Cancelled
from tx_tui.corpora.sources import connection
from tx_tui.corpora.sources.catalog import CATALOG, PinnedFile
from tx_tui.corpora.sources.download import fetch, fetch_url
from tx_tui.corpora.spec import no_progress

CONTENT = b"unus duo\n"
NOW = 1_800_000_000


class KeepAlive(BaseHTTPRequestHandler):
    """Gives the server's `refusals` in turn, and then the content."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.ports.append(self.client_address[1])
        status, headers = self.server.refusals.pop(0) if self.server.refusals else (200, {})
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(CONTENT)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(CONTENT)

    def log_message(self, format, *args):
        pass


class Socks(socketserver.BaseRequestHandler):
    """SOCKS 5 without a login. Every request goes to the server's one `target`."""

    def handle(self):
        self.request.recv(64)
        self.request.sendall(b"\5\0")
        self.server.asked.append(self.request.recv(300))
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target) as host:
            other = {host: self.request, self.request: host}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(4096):
                other[ready].sendall(data)


@pytest.fixture
def serve(monkeypatch, cache):
    for name in "all", "http", "https", "no":
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name.upper()}_PROXY", raising=False)
    for name in "TX_TUI_MIRROR", "SSL_CERT_FILE", "SSL_CERT_DIR":
        monkeypatch.delenv(name, raising=False)
    servers = []

    def serve(handler=KeepAlive, tls=None, **state):
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        vars(server).update({"url": url, "ports": [], "refusals": []} | state)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def slept(monkeypatch):
    """The connection's clock moves only as it sleeps."""
    naps = []
    clock = SimpleNamespace(sleep=naps.append, monotonic=lambda: sum(naps) + 1e-9 * len(naps))
    clock.time = lambda: NOW
    monkeypatch.setattr(connection, "time", clock)
    return naps


@pytest.mark.parametrize(
    ("refusals", "seconds"),
    [
        ([(429, {"Retry-After": 7})], 7),
        ([(503, {"Retry-After": formatdate(NOW + 20, usegmt=True)})], 20),
        ([(429, {"Retry-After": "soon"}), (502, {}), (429, {})], 1 + 2 + 4),
    ],
)
def test_a_busy_host_is_waited_for_on_one_connection(serve, slept, monkeypatch, refusals, seconds):
    host, checksum = serve(refusals=[(200, {}), *refusals]), hashlib.sha256(CONTENT).hexdigest()
    files = [PinnedFile(f"tiny/{n}", f"{host.url}/{n}", len(CONTENT), checksum) for n in range(3)]
    monkeypatch.setitem(CATALOG, "tiny", replace(CATALOG["atticus"], files=files))
    assert [path.read_bytes() for path in fetch("tiny")] == [CONTENT] * 3
    assert len(host.ports) == 3 + len(refusals) and len(set(host.ports)) == 1
    assert sum(slept) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("wait", "requests", "advice"), [(1, 4, "again later"), (3600, 1, "in 3,600 seconds")]
)
def test_patience_is_bounded(serve, slept, wait, requests, advice):
    host = serve(refusals=[(429, {"Retry-After": wait})] * 9)
    assert advice in refusal(texts, f"{host.url}/a.txt") and len(host.ports) == requests


def test_waiting_can_be_cancelled(serve, slept):
    def cancel(*report):
        if slept:
            raise Cancelled

    with pytest.raises(Cancelled):
        fetch_url(serve(refusals=[(429, {"Retry-After": 50})]).url, cancel, False)
    assert sum(slept) < 1


def test_a_socks_proxy_is_used(serve, monkeypatch):
    host = serve()
    proxy = serve(Socks, asked=[], target=host.server_address)
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
    assert texts(f"{host.url}/a.txt") == ["unus duo"] and len(proxy.asked) == 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ALL_PROXY", "socks5://me:sesame@{}", "through the proxy socks5://127.0.0.1"),
        ("ALL_PROXY", "socks4://me:sesame@{}", "socks5://HOST:PORT"),
        ("SSL_CERT_FILE", "/gone/ca.pem", "unset SSL_CERT_FILE"),
        ("SSL_CERT_FILE", __file__, "unset SSL_CERT_FILE"),
    ],
    ids=["dead proxy", "odd proxy", "missing certificates", "no certificates"],
)
def test_a_bad_setting_is_named(dead_url, serve, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value.format(dead_url.removeprefix("http://")))
    message = refusal(texts, f"{serve().url}/a.txt")
    assert cause in message and "sesame" not in message


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_named_and_the_advice_works(serve, tmp_path, monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    url = f"{serve(tls=tls).url}/a.txt"
    message = refusal(texts, url)
    assert "isn't trusted (self" in message and "SSL_CERT_FILE" in message
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    assert texts(url) == ["unus duo"]


PACKED = gzip.compress(CONTENT)


@pytest.mark.parametrize(
    ("name", "sent", "expected"),
    [("a.gz", PACKED, PACKED), ("a.gz", gzip.compress(PACKED), PACKED), ("a.txt", PACKED, CONTENT)],
    ids=["labelled", "packed twice", "plain"],
)
def test_a_content_encoding_leaves_the_files_own_bytes(server, cache, name, sent, expected):
    server.routes[f"/{name}"] = (200, sent, {"Content-Encoding": "gzip"})
    assert fetch_url(f"{server.url}/{name}", no_progress, False).read_bytes() == expected
