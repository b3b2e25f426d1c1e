import shutil
import subprocess
import sys

import msgspec
import psutil
import pytest
import torch

from tests.waiting import wait_until
from tx_tui.engine.config.settings import build_config
from tx_tui.engine.hosting.launch import EngineThread, claim
from tx_tui.engine.hosting.serving import client as client_module
from tx_tui.engine.hosting.serving.client import QueryClient
from tx_tui.engine.hosting.serving.read_only import Checkpoints
from tx_tui.engine.runs import queries as q
from tx_tui.engine.runs.checkpoint_index import RECORD, WEIGHTS, checkpoint_path
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.lease import Lease
from tx_tui.engine.runs.status import Activity, Status
from tx_tui.engine.runs.store.collection import create_run
from tx_tui.engine.runs.store.targets import is_pretrained
from tx_tui.engine.training.weights import load_model, weights_of

STEPS = 30
VECTOR = q.Neighbors("3", top=1)


def ask(client, question):
    """Returns the list that will receive the reply."""
    replies = []
    client.ask(question, replies.append)
    return replies


def received(client, replies):
    [reply] = wait_until(lambda: client.poll() or replies)
    return reply


def answered(client, query, step=None):
    return received(client, ask(client, q.Question("slot", query, step)))


def engines_of(run):
    """The read-only ones."""
    words = {"tx_tui.engine.hosting.serving.read_only", str(run.path)}
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if words <= set(process.info["cmdline"] or ())]


def start(name):
    settings = {"train.steps": STEPS, "train.validations": 3, "train.validation_size": 8}
    settings |= {"train.batch_size": 8, "model.dropout": 0.1, "device": "cpu"}
    run = create_run(build_config("copy", changes=settings), name)
    return run, EngineThread(run, claim(run))


@pytest.fixture(scope="module")
def finished(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("asked")
    (folder / "cache").symlink_to(shared_cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TX_TUI_HOME", str(folder))
        run, engine = start("left-alone")
        engine.wait()
    assert run.status().state == "finished"
    return run


@pytest.fixture
def run(finished, tmp_path):
    return RunFolder(shutil.copytree(finished.path, tmp_path / "run"))


@pytest.fixture
def open_client(run):
    clients = []

    def opened(target):
        clients.append(QueryClient(target))
        return clients[-1]

    yield opened
    for client in clients:
        client.close()
    wait_until(lambda: not engines_of(run))


@pytest.fixture
def lease(run):
    """The run is live, and the test plays its engine."""
    lease = Lease.claim(run.lock_dir)
    run.write_status(Status(state="training"))
    return lease


def take_question(run):
    return wait_until(lambda: next(run.mailbox.take_questions(), None))


def reply(run, address, question, step=5):
    run.mailbox.reply(address, q.Reply(question, q.Refusal(question.query.text), step))


@pytest.mark.slow
def test_a_run_that_is_questioned_throughout_ends_with_the_same_weights(finished):
    queries = [q.Translate("3 5 7", 3), q.Attend("1 2"), q.Pca(("3",)), q.ShowBatch(), q.Describe()]
    run, engine = start("questioned")
    replies = []

    def has_ended():
        for slot, query in enumerate(queries):
            run.mailbox.ask("viewer", q.Question(str(slot), query))
        replies.extend(run.mailbox.take_replies("viewer"))
        return not engine.alive

    wait_until(has_ended)
    assert len({each.step for each in replies}) > 1
    assert not any(isinstance(each.answer, q.Refusal) for each in replies)
    weights = (weights_of(load_model(each, STEPS).model) for each in (run, finished))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_only_a_slots_newest_question_is_answered(run, lease, open_client):
    client = open_client(run)
    old, new = q.Question("a", q.Attend("old")), q.Question("a", q.Attend("new"))
    to_old = ask(client, old)
    address, _ = take_question(run)
    to_new = ask(client, new)
    reply(run, address, old)
    wait_until(lambda: take_question(run) == (address, new))
    client.poll()
    assert not to_new and client.waiting

    reply(run, address, new)

    assert received(client, to_new) == q.Reply(new, q.Refusal("new"), 5)
    assert not to_old and not client.waiting
    assert not engines_of(run)


def test_a_question_that_is_asked_again_is_answered_once(run, lease, open_client):
    client, question = open_client(run), q.Question("a", q.Attend("text"))
    first = ask(client, question)
    reply(run, *take_question(run))
    second = ask(client, question)
    assert client.waited("a") is not None
    assert received(client, second).question == question
    assert not first and client.waited("a") is None


def test_a_whole_number_for_a_float_gets_its_answer(run, lease, open_client):
    client, question = open_client(run), q.Question("a", q.Chat("text", 8, 0, 0, 0))
    replies = ask(client, question)
    reply(run, *take_question(run))
    assert received(client, replies).question == question


def test_each_viewer_gets_its_own_answers(run, lease, open_client):
    clients = {text: open_client(run) for text in ("first", "second")}
    replies = {
        text: ask(clients[text], q.Question("same-slot", q.Attend(text))) for text in clients
    }
    replied = set()
    while len(replied) < 2:
        address, question = take_question(run)
        reply(run, address, question)
        replied.add(address)
    for text, client in clients.items():
        assert received(client, replies[text]).answer.reason == text


def test_a_question_waits_for_a_new_engine_that_emptied_the_inbox(
    run, lease, open_client, monkeypatch
):
    monkeypatch.setattr(client_module, "_RESEND_SECONDS", 0.02)
    run.write_status(Status(state="preparing", activity=Activity("Tokenizing", 1, 2)))
    client, question = open_client(run), q.Question("a", q.Attend("text"))
    replies = ask(client, question)
    take_question(run)
    assert wait_until(lambda: client.activity) == Activity("Tokenizing", 1, 2)
    reply(run, *take_question(run))
    assert received(client, replies).question == question
    assert client.activity is None


def test_text_that_cannot_be_sent_is_refused(run, lease, open_client):
    assert "not text" in answered(open_client(run), q.Attend("\ud800")).answer.reason


@pytest.mark.slow
def test_checkpoints_answer_when_the_engine_cannot(run, lease, open_client, monkeypatch):
    """One test, as each start of the read-only engine takes seconds."""
    proof = run.path / "ran"
    for name in "msgspec.py", "sitecustomize.py":
        (run.path / name).write_text(f"open({str(proof)!r}, 'w')")
    monkeypatch.chdir(run.path)
    best = load_model(run)
    expected = best.task.answerer(best.model).answer(VECTOR).vector
    client = open_client(run)

    # The engine goes while a question is with it.
    replies = ask(client, q.Question("slot", VECTOR))
    take_question(run)
    lease.release()
    late = received(client, replies)
    assert (late.answer.vector, late.step) == (expected, best.checkpoint.step)

    # The run is live again, but its inbox takes nothing from us.
    Lease.claim(run.lock_dir)
    shutil.rmtree(run.path / "inbox")
    files = {path: path.stat().st_mtime_ns for path in run.path.rglob("*")}
    assert answered(client, VECTOR) == late

    first = run.checkpoints()[0].step
    earlier = answered(client, VECTOR, first)
    assert earlier.step == first != late.step
    assert earlier.answer.vector != expected
    assert "has not kept step 7" in answered(client, VECTOR, 7).answer.reason
    assert {path: path.stat().st_mtime_ns for path in run.path.rglob("*")} == files
    assert not proof.exists()


@pytest.mark.slow
def test_a_crash_is_a_refusal_and_the_next_question_starts_anew(run, open_client):
    client = open_client(run)
    replies = ask(client, q.Question("slot", VECTOR))
    assert wait_until(lambda: client.activity) == Activity("Loading the model")
    [engine] = wait_until(lambda: engines_of(run))
    engine.kill()
    assert "Ask again" in received(client, replies).answer.reason
    assert isinstance(answered(client, VECTOR).answer, q.Neighborhood)


@pytest.mark.slow
def test_the_viewer_needs_no_torch_and_the_engine_ends_with_it(run):
    script = (
        "import pathlib, sys\n"
        "from tx_tui.engine.runs import folder, queries\n"
        "from tx_tui.engine.hosting.serving.client import QueryClient\n"
        "viewer = QueryClient(folder.RunFolder(pathlib.Path(sys.argv[1])))\n"
        "viewer.ask(queries.Question('slot', queries.Introduce()), print)\n"
        "print(sorted({'torch', 'transformers', 'nltk'} & set(sys.modules)), flush=True)\n"
        "input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, run.path], **pipes) as viewer:
        assert viewer.stdout.readline().strip() == b"[]"
        wait_until(lambda: engines_of(run))
        viewer.kill()
    assert wait_until(lambda: not engines_of(run))


def test_loaded_checkpoints_are_kept_and_a_newer_best_is_noticed(run):
    checkpoints = Checkpoints(run)
    answerer, step = checkpoints.open(None)
    assert checkpoints.open(step)[0] is answerer

    newer = shutil.copytree(*(checkpoint_path(run.checkpoints_dir, n) for n in (step, 99)))
    record = msgspec.json.decode((newer / RECORD).read_bytes())
    record |= {"step": 99, "scores": {"val/exact": 1.0, "val/loss": 0.0}}
    (newer / RECORD).write_bytes(msgspec.json.encode(record))
    assert checkpoints.open(None)[1] == 99

    (newer / WEIGHTS).write_bytes(b"damaged")
    assert Checkpoints(run).open(None)[1] == step


def test_a_pretrained_model_is_told_from_a_run(run, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    assert all(map(is_pretrained, ["hf:a/b", "HF:a", str(tmp_path)]))
    assert not any(map(is_pretrained, [str(run.path), "no-such-run", "\0", "~nobody-at-all/x"]))
    assert [QueryClient(each).name for each in (run, "hf:google-t5/t5-small")] == [
        "run",
        "t5-small",
    ]
