"""HTTP: one connection for many files, patience with a busy host, and the true cause of failure."""

import os
import re
import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 6
CHUNK_BYTES = 1 << 16
MOST_TRIES = 4
LONGEST_WAIT_SECONDS = 60
_FIRST_WAIT_SECONDS = 1.0  # doubled each time, where the host names none
_BUSY = (429, 500, 502, 503, 504)
_GZIP_START = b"\x1f\x8b"

Chunks = Generator[tuple[bytes, int], None, None]  # each with the announced total, or 0


class Failed(Exception):
    """One place didn't deliver the file."""

    def __init__(self, cause: str, remedy: str = ""):
        super().__init__(cause)
        self.remedy = remedy  # where there is a better one than to fetch the file by hand


class Unreachable(Failed):
    """A host didn't answer at all."""


class Connection:
    """An HTTP client.

    It opens with the first request, so that a mirror folder needs no network settings.
    """

    def __init__(self) -> None:
        self._client: httpx.Client | None = None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def chunks(self, url: str) -> Chunks:
        """Yields a URL's content.

        While a host is busy it yields empty chunks, so it can be cancelled.
        """
        import httpx
        from socksio import SOCKSError

        try:
            # httpx logs the URL of every request, so a mirror's login travels apart from it.
            address = httpx.URL(url)
            auth = (address.username, address.password) if address.userinfo else None
            for tried in range(1, MOST_TRIES + 1):
                with self._open().stream("GET", without_login(url), auth=auth) as response:
                    if response.status_code == httpx.codes.OK:
                        yield from _body(response, url)
                        return
                    until = time.monotonic() + _wait_seconds(response, tried)
                    next(response.iter_raw(CHUNK_BYTES), None)  # read, it frees the connection
                while (left := until - time.monotonic()) > 0:
                    yield b"", 0
                    time.sleep(min(left, 0.1))
        except (httpx.ConnectError, httpx.ProxyError, httpx.TimeoutException, SOCKSError) as error:
            raise unreachable(error, url) from error
        except (httpx.RemoteProtocolError, httpx.ReadError) as error:
            raise Failed("was cut short") from error
        except (httpx.HTTPError, httpx.InvalidURL, zlib.error) as error:
            raise Failed(f"failed ({type(error).__name__})") from error

    def _open(self) -> "httpx.Client":
        import httpx

        try:
            # Asking for the bytes as they are keeps the announced length true.
            self._client = self._client or httpx.Client(
                headers={"Accept-Encoding": "identity"},
                follow_redirects=True,
                timeout=TIMEOUT_SECONDS,
            )
        except (OSError, ValueError, httpx.InvalidURL) as error:
            raise unreachable(error, "") from error
        return self._client


def unreachable(error: BaseException, url: str) -> Unreachable:
    """Explains why no connection came about, from an error of our client or of the Hub's."""
    import ssl
    from urllib.request import getproxies, proxy_bypass

    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unreachable(
                f"has a certificate that isn't trusted ({cause.verify_message})",
                "If your network signs its own, set SSL_CERT_FILE to its certificate",
            )
    if isinstance(error, FileNotFoundError | IsADirectoryError | PermissionError | ssl.SSLError):
        name = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        return Unreachable(
            f"can't be checked, as {name} names no certificates ({os.environ.get(name)})",
            f"Mend or unset {name}",
        )
    proxies, address = getproxies(), urlsplit(url)
    if isinstance(error, ValueError) or type(error).__name__ == "InvalidURL":
        return Unreachable(
            "can't be reached, as the proxy's address isn't understood",
            "Write ALL_PROXY or HTTPS_PROXY as http://HOST:PORT or socks5://HOST:PORT",
        )
    scheme = next((name for name in (address.scheme, "all") if name in proxies), "")
    if scheme and not proxy_bypass(address.hostname or ""):
        return Unreachable(
            f"can't be reached through the proxy {without_login(proxies[scheme])}",
            f"Check {scheme.upper()}_PROXY",
        )
    return Unreachable("can't be reached")


def without_login(place: str) -> str:
    return re.sub(r"(?:(?<=://)|^(?=[^/\s]*:))[^/\s]*@", "", place)


def _wait_seconds(response: "httpx.Response", tried: int) -> float:
    """How long to wait before the next try. Fails if there is to be none."""
    from email.utils import parsedate_to_datetime

    status, asked = response.status_code, response.headers.get("Retry-After", "").strip()
    if status not in _BUSY:
        raise Failed(f"answered {status}")
    seconds = _FIRST_WAIT_SECONDS * 2.0 ** (tried - 1)
    with suppress(ValueError, OverflowError):
        is_date = not asked.isdecimal()
        seconds = parsedate_to_datetime(asked).timestamp() - time.time() if is_date else int(asked)
    if seconds > LONGEST_WAIT_SECONDS:
        raise Failed(f"answered {status}", f"It asks to try again in {round(seconds):,} seconds")
    if tried == MOST_TRIES:
        raise Failed(f"answered {status} {MOST_TRIES} times", "Try again later")
    return seconds


def _body(response: "httpx.Response", url: str) -> Iterator[tuple[bytes, int]]:
    encoding = response.headers.get("Content-Encoding", "identity").lower()
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else 0
    if encoding not in ("gzip", "x-gzip"):
        yield from ((chunk, total * (encoding == "identity")) for chunk in response.iter_bytes())
        return
    # Some hosts call a .gz file itself an encoding, and others compress it a second time.
    raw = response.iter_raw(CHUNK_BYTES)
    first = next(raw, b"")
    is_packed = urlsplit(url).path.lower().endswith((".gz", ".tgz"))
    if is_packed and zlib.decompressobj(wbits=31).decompress(first, 2) != _GZIP_START:
        yield from ((chunk, total) for chunk in chain([first], raw))
        return
    inflater = zlib.decompressobj(wbits=31)
    yield from ((inflater.decompress(chunk), 0) for chunk in chain([first], raw))
    if not inflater.eof:
        raise Failed("was cut short")
