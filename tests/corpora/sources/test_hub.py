import json
import os
import subprocess
import sys

import pytest

from tests.corpora.helpers import pairs, refusal, sentences, texts, written_splits
from tx_tui.corpora.prepare import prepare
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

TOKEN = "hf_" + "sesame" * 6
COMMIT = "c0ffee" + "0" * 34
CARD = """---
configs:
- config_name: letters
  data_files: letters.txt
- config_name: speeches
  data_files: speeches.txt
---
"""

# The libraries read their endpoint at import, so these cases need a process of their own. It has
# the start method of macOS and, as inside Textual, a stderr without a file descriptor.
READER = """
import io, json, logging, multiprocessing, sys, traceback

def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        sys.__stderr__.write(f"looked up {arguments[0]}")
        raise OSError("only loopback")

class Screen(io.StringIO):
    def fileno(self):
        return -1

sys.addaudithook(stay_on_loopback)
multiprocessing.set_start_method("spawn")
sys.stderr, log = Screen(), io.StringIO()
logging.basicConfig(stream=log, level=logging.DEBUG)

from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec

results = {}
for source in sys.argv[1:]:
    try:
        results[source] = read(DataSpec(source=source), "pairs").splits
    except Exception as error:
        results[source] = f"{type(error).__name__}: {error}"
        log.write(traceback.format_exc())
print(json.dumps(results | {"screen": sys.stderr.getvalue(), "log": log.getvalue()}))
"""


def read_in_a_process(endpoint, tmp_path, *sources):
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": TOKEN}
    command = [sys.executable, "-c", READER, *sources]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert not done.stderr
    return json.loads(done.stdout)


def publish(server, name, files, size=None):
    listing = [
        {"type": "file", "path": path, "size": size or len(content), "oid": path}
        for path, content in files.items()
    ]
    api = f"/api/datasets/{name}"
    info = json.dumps({"id": name, "sha": COMMIT}).encode()
    server.routes |= {api: info, f"{api}/revision/{COMMIT}": info}
    server.routes[f"{api}/tree/{COMMIT}"] = json.dumps(listing).encode()
    server.routes[f"{api}/paths-info/{COMMIT}"] = b"[]"
    for path, content in files.items():
        server.routes[f"/datasets/{name}/resolve/{COMMIT}/{path}"] = content


def test_a_folder_brings_its_splits_and_cells_stay_as_typed(write):
    write("train.csv", "en,de\n007,NA\n")
    write("validation.csv", "en,de\nnull,1.0\n")
    folder = write("test.csv", "en,de\ndog,Hund\n").parent
    assert read(DataSpec(source=f"hub:{folder}"), "pairs").splits == {
        "train": [("NA", "007")],
        "val": [("1.0", "null")],
        "test": [("Hund", "dog")],
    }


def test_configurations(write):
    write("letters.txt", "si vales\n")
    write("speeches.txt", "quo usque\n")
    folder = write("README.md", CARD).parent
    assert texts(f"hub:{folder}:speeches") == ["quo usque"]
    for source in f"hub:{folder}", f"hub:{folder}:poems":
        assert "['letters', 'speeches']" in refusal(texts, source)


@pytest.mark.parametrize(
    ("name", "settings", "content"),
    [
        ("a.csv", "column_names: [en, de]", "dog,Hund\ncat,Katze\n"),
        ("a.tsv", "names: [en, de]\n  header: 0", "x\ty\ndog\tHund\ncat\tKatze\n"),
        ("a.csv", "sep: '#'\n  skiprows: 1\n  quoting: 3", 'de#en\nen#de\n"dog#Hund\na,b#c,d\n'),
        ("a.json", "field: data", '{"v": 1, "data": [{"en": "dog", "de": "Hund"}]}'),
        ("a.json", "field: data", '{"data": {"en": ["dog", "cat"], "de": ["Hund", "Katze"]}}'),
        ("a.csv", "encoding: cp1252", "en,de\nbear,Bär\n".encode("cp1252")),
    ],
)
def test_a_card_is_followed_as_datasets_follows_it(write, tmp_path, name, settings, content):
    import datasets

    write(name, content)
    card = f"---\nconfigs:\n- config_name: default\n  data_files: {name}\n  {settings}\n---\n"
    folder = write("README.md", card).parent
    theirs = datasets.load_dataset(str(folder), split="train", cache_dir=str(tmp_path / "hf"))
    assert pairs(f"hub:{folder}") == [(row["de"], row["en"]) for row in theirs]


def test_a_split_named_eval_validates_and_an_unknown_one_is_named(write):
    listed = ""
    for number, split in enumerate(["train", "eval", "extra"]):
        write(f"{number}.txt", split)
        listed += f"  - split: {split}\n    path: {number}.txt\n"
    card = f"---\nconfigs:\n- config_name: default\n  data_files:\n{listed}---\n"
    records = read(DataSpec(source=f"hub:{write('README.md', card).parent}"), "texts")
    assert written_splits(records) == {"train": ["train"], "val": ["eval"]}
    assert ["(extra)" in reason for reason in records.dropped] == [True]


def test_a_changed_folder_is_prepared_again(write):
    for count in 100, 200:
        folder = write("train.txt", "\n".join(sentences(count))).parent
        splits = prepare(DataSpec(source=f"hub:{folder}"), "texts").summary.splits
        assert sum(size.records for size in splits.values()) == count


def test_a_dataset_saved_to_disk(tmp_path):
    import datasets

    part = datasets.Dataset.from_list([{"translation": {"de": "Hund", "en": "dog"}}])
    datasets.DatasetDict(train=part, validation=part).save_to_disk(tmp_path / "saved")
    assert pairs(f"hub:{tmp_path}/saved") == [("Hund", "dog")] * 2
    assert pairs(f"hub:{tmp_path}/saved/train") == [("Hund", "dog")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["dev.csv", "test.csv"], "no train split"), (["notes.unknown"], "Could not load")],
)
def test_folders_that_are_refused(write, names, cause):
    for name in names:
        folder = write(name, "de,en\na,b\n").parent
    assert cause in refusal(pairs, f"hub:{folder}")


def test_the_hub_on_a_loopback_server(server, tmp_path, cache):
    line = b'{"translation": {"de": "Hund", "en": "dog"}}\n'
    server.missing = (404, b"", {"X-Error-Code": "EntryNotFound"})
    publish(server, "me/pets", {"train.jsonl": line * 2, "val.jsonl": line})
    publish(server, "me/huge", {"train.jsonl": line}, size=10**10)
    publish(server, "me/cut", {"train.jsonl": line}, size=1000)
    card = "/datasets/me/{}/resolve/main/README.md"
    server.routes[card.format("absent")] = (404, b"", {"X-Error-Code": "RepoNotFound"})
    publish(server, "me/echo", {})
    server.routes["/api/datasets/me/echo"] = (400, f"Bad {TOKEN}".encode(), {})
    names = ["pets", "huge", "cut", "absent", "echo"]

    found = read_in_a_process(server.url, tmp_path, *(f"hub:me/{name}" for name in names))

    assert found["hub:me/pets"] == {"train": [["Hund", "dog"]] * 2, "val": [["Hund", "dog"]]}
    for name, cause in zip(names[1:], ["500 MB", "cut short", "HF_TOKEN", "Bad …"], strict=True):
        assert found[f"hub:me/{name}"].startswith("UserError") and cause in found[f"hub:me/{name}"]
    assert not found["screen"]
    assert any(headers["Authorization"] == f"Bearer {TOKEN}" for _, _, headers in server.requests)
    assert TOKEN not in json.dumps(found)
    kept = [path.read_bytes() for path in cache.rglob("*") if path.is_file()]
    assert sorted(filter(None, kept)) == [line, line * 2]


def test_without_a_network_the_generated_corpora_are_offered(dead_url, tmp_path):
    assert "copy or numbers" in read_in_a_process(dead_url, tmp_path, "hub:me/pets")["hub:me/pets"]
