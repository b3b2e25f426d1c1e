"""Sending one alert: as a POST to a URL, or on a command's stdin."""

import base64
import html
import os
import signal
import socket
import string
import subprocess
import time
import urllib.request
from contextlib import suppress
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

import msgspec

from tx_tui.engine.alerts.lookout import Alert
from tx_tui.engine.alerts.target import is_url

_PATIENCE_SECONDS = 30
_RETRY_SECONDS = (1, 5, 20)
_SLACK = "hooks.slack.com"


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """Refuses redirects, which urllib would follow with a GET that loses the alert unnoticed."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def deliver(alert: Alert, target: str) -> str:
    """Sends an alert, and never raises.

    Returns why it failed, without quoting the target, or "".
    """
    try:
        return _post(request_for(alert, target)) if is_url(target) else _pipe(alert, target)
    except HTTPError as error:
        return f"the server answered {error.code}"
    except Exception as error:
        cause = error.reason if isinstance(error, URLError) else error
        return type(cause).__name__


def request_for(alert: Alert, target: str) -> urllib.request.Request:
    url = urlsplit(target)
    headers = {"Content-Type": "application/json", "User-Agent": "tx-tui"}
    login, _, place = url.netloc.rpartition("@")
    if login:
        pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    if url.hostname == _SLACK:  # which reads <!channel> as a call to everyone
        alert = msgspec.structs.replace(alert, text=html.escape(alert.text, quote=False))
    safe = "".join(sign for sign in string.punctuation if sign not in '{}"<>\\^`|')
    url = url._replace(netloc=place, path=quote(url.path, safe), query=quote(url.query, safe))
    return urllib.request.Request(url.geturl(), msgspec.json.encode(alert), headers)


def _post(request: urllib.request.Request) -> str:
    """Posts a request.

    It retries only if the server was never reached, so nothing arrives twice.
    """
    opener, waits = urllib.request.build_opener(_NoRedirect), list(_RETRY_SECONDS)
    while True:
        try:
            opener.open(request, timeout=_PATIENCE_SECONDS).close()
            return ""
        except URLError as error:
            if not (waits and isinstance(error.reason, ConnectionRefusedError | socket.gaierror)):
                raise
            time.sleep(waits.pop(0))


def _pipe(alert: Alert, command: str) -> str:
    """Pipes an alert to the user's command. Nothing from the run reaches the shell but on stdin."""
    with subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            process.communicate(msgspec.json.encode(alert) + b"\n", _PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            return f"the command took over {_PATIENCE_SECONDS} s"
    return f"the command ended with code {process.returncode}" if process.returncode else ""
