"""What reports and packs give away."""

import json
import random
import shutil
import string
import uuid
import zipfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tx_tui.engine import pack, read_settings, report
from tx_tui.engine.config.script import ScriptConfig
from tx_tui.engine.privacy.public import public_settings, public_source
from tx_tui.engine.privacy.stand_ins import STAND_IN
from tx_tui.engine.runs.events import Mark, Metrics, encode
from tx_tui.engine.runs.status import Status
from tx_tui.engine.runs.store.collection import create_run, find_run

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
LETTERS = string.ascii_letters + string.digits
ALPHABETS = [LETTERS, f"{LETTERS}-_", f"{LETTERS}+/", "0123456789abcdef", string.ascii_lowercase]


def shared(*runs):
    """All the text of a report on the runs, and of a pack of the first."""
    folder = runs[0].path.parent
    page = report(*(run.path for run in runs), out=folder / "out.html").read_text()
    with zipfile.ZipFile(pack(runs[0].path, folder / "out.zip")) as archive:
        return page + "".join(archive.read(name).decode("latin-1") for name in archive.namelist())


def credential(seed):
    draw = random.Random(seed)
    if not seed % 7:
        return str(uuid.UUID(int=draw.getrandbits(128)))
    prefix = draw.choice(["", "", "hf_", "sk-", "ghp_"])
    return prefix + "".join(draw.choices(draw.choice(ALPHABETS), k=draw.randint(16, 64)))


def run_with(secret, key, seed):
    """As the first release could have stored it, with nothing hidden."""
    values = [secret, f"https://host/{secret}", f"/home/{secret}/a.txt", json.dumps({key: secret})]
    command = [secret, "-p", secret, f"-p{secret}", f"--{secret}", f"{secret}=1", f"{secret}.py"]
    settings = {"seed": seed, secret: seed, f"{key}.list": [1, [secret]], "init_from": secret}
    for at, value in enumerate(values):
        command += [value, f"--{key}", value, f"--{key}={value}", f"{key}={value}"]
        settings[f"{at}.{key}"] = value
    settings |= {key: secret, "data.source": f"/data/{secret}"}
    run = create_run(ScriptConfig(task="script", command=tuple(command), settings=settings))
    events = [Metrics(1, 0, 0, {"train/loss": 2}), Mark(1, "note", f"No access for {secret}")]
    run.events_path.write_bytes(b"".join(map(encode, events)) + f"damaged {secret}\n".encode())
    run.write_status(Status(state="failed", cause=f"ValueError: {secret}", diverged=True))
    run.output_path.write_text(secret)
    return run


@given(st.integers(0, 2**32), st.from_regex(r"[a-z][a-zA-Z_.]{0,12}", fullmatch=True))
@example(1, "optimizer")
@example(2, "seed")
@example(3, "revision")
def test_a_credential_under_any_key_and_in_any_place_is_in_no_report_or_pack(seed, key):
    secrets = credential(seed), credential(seed + 1)
    text = shared(*(run_with(secret, key, at) for secret in secrets for at in (1, 2)))
    for secret in secrets:
        assert not any(secret[at : at + 10] in text for at in range(len(secret) - 9))


def test_numbers_switches_and_plain_words_show():
    settings = {"max_tokens": 512, "optimizer": "adamw", "fast": True, "betas": [0.9, 0.95]}
    settings |= {"pad_token_id": 0, "tokenizer": "gpt2", "device": "cuda:0", "warmup": None}
    settings |= {"model": "bert-base-multilingual-cased", "schedule": "cosine_with_restarts"}
    assert public_settings(settings) == settings


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("out", "../private/ada/ckpt"), ("out", "ada/ckpt"), ("out", "C:\\Users\\ada")),
        *(("to", "ada@example.org"), ("note", "for Ada only"), ("db_pass", 1234), ("auth", "word")),
        *(("host", "gpu.example.org"), ("username", "ada"), ("card", 4000123412341234)),
    ],
)
def test_any_other_value_has_a_stand_in_of_its_own(key, value):
    public, other = (public_settings({key: each}) for each in (value, value * 2))
    assert STAND_IN.fullmatch(public[key]) and public != other
    assert public == public_settings({key: value}) == public_settings(public)


def test_a_source_keeps_a_public_name_or_its_files_name():
    for source in "cicero", "hub:bentrevett/multi30k", "hf:HuggingFaceTB/SmolLM2-135M-Instruct":
        assert public_source(source) == source
    first, second = public_source("/home/ada/a/text.txt"), public_source("/home/ada/b/text.txt")
    assert first != second and first.split()[0] == second.split()[0] == "text.txt"
    assert "ada" not in first and public_source(first) == first


def test_a_secret_that_the_first_release_stored_stays_at_home(home):
    shutil.copytree(FIXTURES / "script", home / "runs" / "script")
    assert "not-a-" in repr(read_settings("script"))
    assert "not-a-" not in shared(find_run("script"))
    packed = find_run(home / "runs" / "out.zip").script()
    assert packed.command[:5] == ("python", "train.py", "--seed", "1", "--wandb_token")
    assert packed.settings.items() >= {"max_tokens": 512, "optimizer": "adamw"}.items()


def test_our_own_run_is_shared_without_its_paths(home):
    run = find_run(shutil.copytree(FIXTURES / "tuned-gpt2", home / "runs" / "tuned"))
    config = (run.path / "config.json").read_text().replace("hf:", "hf:/home/private/")
    (run.path / "config.json").write_text(config.replace("text.txt", "/home/private/text.txt"))
    with run.events_path.open("ab") as file:
        file.write(encode(Mark(3, "note", "Training goes on uncompiled: no /home/private/cc")))
        file.write(encode(Mark(4, "note", "Out of memory: each batch now runs in 2 micro-batches")))
    text = shared(run)
    assert "/private" not in text and "text.txt" in text and "Out of memory" in text
