"""Downloads, from a Hub on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlparse

import huggingface_hub
import pytest
import transformers
from huggingface_hub import constants

from tx_tui.corpora.errors import Cancelled, UserError
from tx_tui.corpora.spec import no_progress
from tx_tui.engine.backbones.hf import loading
from tx_tui.engine.backbones.hf.files import model_folder

COMMIT, TOKEN = "c" * 40, "hf_notARealToken"
FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "model.safetensors": b"w" * 5000,
    "pytorch_model.bin": b"pickle",
    "modeling.py": b"code",
    "onnx/config.json": b"{ }",
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path, files = urlparse(self.path).path, self.server.files
        status, body = self.server.status, None
        if path == "/api/models/some/model":
            siblings = [{"rfilename": name, "size": len(files[name])} for name in files]
            body = json.dumps({"id": "some/model", "sha": COMMIT, "siblings": siblings}).encode()
        elif path.startswith("/some/model/resolve/"):
            body = files.get(path.split("/", 5)[5])
        if body is None or status != 200:
            status = 404 if status == 200 else status
            body = json.dumps({"error": f"refused {self.headers['Authorization']}"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def do_GET(self):
        self.server.fetched.append(self.path.rpartition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.status, server.fetched = dict(FILES), 200, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1000)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()
        yield server
        server.shutdown()
    huggingface_hub.close_session()


def fetch(name="hf:some/model", progress=no_progress, check_config=lambda folder: None):
    return model_folder(name, progress, check_config)


def test_only_plain_data_is_fetched_with_progress_and_then_no_network_is_needed(hub):
    reports = []
    folder = fetch(progress=lambda *report: reports.append(report))

    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {
        name: FILES[name] for name in ("config.json", "tokenizer.json", "model.safetensors")
    }
    weights = [(done, total) for what, done, total in reports if "model.safetensors" in what]
    assert weights == [(done, 5000) for done in range(1000, 5001, 1000)]
    hub.status = 500
    assert fetch() == folder


def test_a_cancelled_download_is_finished_the_next_time(hub):
    def cancel(what, done, total):
        if done == 2000:
            raise Cancelled

    with pytest.raises(Cancelled):
        fetch(progress=cancel)
    assert (fetch() / "model.safetensors").read_bytes() == FILES["model.safetensors"]


def test_the_weights_of_an_unsuitable_model_are_not_fetched(hub):
    def refuse(folder):
        raise UserError((folder / "config.json").read_text())

    with pytest.raises(UserError, match=r"\{\}"):
        fetch(check_config=refuse)
    del hub.files["model.safetensors"]
    with pytest.raises(UserError, match="opens no pickles"):
        fetch()
    assert not {"model.safetensors", "pytorch_model.bin"} & set(hub.fetched)


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("hf:other/model", 200, "not on the Hub"),
        ("hf:some/model", 401, "HF_TOKEN"),
        ("hf:some/model", 500, "answered 500"),
        ("hf:no such name", 200, "not a model's name"),
    ],
)
def test_a_failure_is_one_line_without_the_token(hub, caplog, name, status, cause):
    hub.status = status
    with pytest.raises(UserError, match=cause) as raised:
        fetch(name)
    assert raised.value.__cause__ is None
    assert TOKEN not in str(raised.value) + caplog.text


def test_without_a_network_the_message_says_so(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(UserError, match="Check the network"):
        fetch()


def test_the_index_names_the_shards_and_the_chat_template_comes_along(hub):
    shard = "model.safetensors-00001-of-00001.safetensors"
    hub.files[shard] = hub.files.pop("model.safetensors")
    hub.files["model.safetensors.index.json"] = json.dumps({"weight_map": {"w": shard}}).encode()
    hub.files["chat_template.jinja"] = b"{{ messages }}"
    assert {shard, "chat_template.jinja"} <= {file.name for file in fetch().iterdir()}


def test_a_template_that_the_cache_lacks_is_fetched(hub):
    hub.files["config.json"] = b'{"architectures": ["LlamaForCausalLM"]}'
    fetch()
    hub.files["chat_template.jinja"] = b"{{ messages }}"
    assert (fetch() / "chat_template.jinja").read_bytes() == b"{{ messages }}"


def test_a_download_can_be_stopped_because_it_is_not_left_to_xet(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    seen = set()
    fetch(progress=lambda what, done, _: done and seen.add(constants.HF_HUB_DISABLE_XET))
    assert (seen, constants.HF_HUB_DISABLE_XET) == ({True}, False)


def test_a_model_that_fits_only_in_its_own_bf16_is_refused_before_the_download(hub, monkeypatch):
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=99, n_positions=8)
    weights = transformers.GPT2LMHeadModel(config).num_parameters()
    hub.files["config.json"] = config.to_json_string().encode()
    monkeypatch.setattr(loading, "usable_memory", lambda: SimpleNamespace(total=3 * weights))
    with pytest.raises(UserError, match="Try a smaller model"):
        loading.open_pretrained("hf:some/model", no_progress)
    assert "model.safetensors" not in hub.fetched
