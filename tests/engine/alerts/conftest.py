import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tx_tui.engine.alerts import launch


class Receiver(ThreadingHTTPServer):
    """A server on loopback, which keeps what is posted to it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/my-topic"
        self.alerts, self.requests, self.times = [], [], []
        self.code = 200
        self.may_answer = threading.Event()
        self.may_answer.set()

    def all_told(self):
        """Waits until no process is left that could send another."""
        for sentinel in launch._started:
            sentinel.process.wait(60)
        return [(alert["run"], alert["event"]) for alert in self.alerts]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.times.append(time.time())
        self.server.requests.append((self.path, self.headers))
        self.server.alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.may_answer.wait(60)
        self.send_response(self.server.code)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(launch, "_started", [])
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        yield receiver
        receiver.may_answer.set()
        receiver.shutdown()
