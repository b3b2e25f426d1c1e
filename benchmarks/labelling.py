"""What pretraining is worth to a tagger, and a classifier of Cicero's genres beside a bag of words.

python benchmarks/labelling.py cicero-1 tagger
python benchmarks/labelling.py cicero-1 classifier

Each model is trained by the whole command, which is what is timed, and scored on the test split.
The runs are deleted afterwards.
"""

import argparse
import csv
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tx_tui.corpora.labelled import KIND
from tx_tui.corpora.sources.download import fetch
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.labelled import LabelledSplit
from tx_tui.corpora.tokenization.words import loosely
from tx_tui.engine import load
from tx_tui.engine.runs.checkpoint_index import checkpoint_path
from tx_tui.engine.runs.folder import RunFolder
from tx_tui.engine.runs.store.collection import delete_run, find_run
from tx_tui.engine.tasks.label.task import LabelTask
from tx_tui.engine.training.weights import load_model

_PASSAGE_WORDS = 100
# By Perseus's numbers. One work of each genre validates, and those in `_TESTED` are the test.
_LAST_SPEECH, _LETTERS = 35, range(56, 60)
_VALIDATED = {31, 51, 58}  # Pro Milone, De senectute, Letters to Quintus
_TESTED = {16, 52, 59}  # Pro Archia, Laelius, Letters to Brutus: `cicero` never trains on these


@contextmanager
def trained(arguments: list[str]) -> Iterator[tuple[str, float]]:
    """Yields the run's name, and the seconds that the command took."""
    name, started = f"benchmark-{secrets.token_hex(4)}", time.perf_counter()
    command = [sys.executable, "-m", "tx_tui.tui", "train", "label", "--headless", "--name", name]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    try:
        yield name, time.perf_counter() - started
    finally:
        delete_run(find_run(name))


def untrained_copy(base: RunFolder, folder: Path) -> str:
    """Returns the run with only its step 0: the same model and tokens, with random weights."""
    later = {checkpoint_path(base.checkpoints_dir, it.step).name for it in base.checkpoints()[1:]}
    if base.checkpoints()[0].step:
        sys.exit(f"{base.name} has not kept its step 0")
    return str(shutil.copytree(base.path, folder / "untrained", ignore=lambda *_: later))


def compare(origins: dict[str, str], arguments: list[str]) -> None:
    print(f"{'':28} {'accuracy':>8} {'F1':>6} {'tested':>7} {'seconds':>7}")
    for title, origin in origins.items():
        with trained([*arguments, "--from", origin]) as (name, seconds):
            scores = load(name).evaluate("test")
            shares = f"{scores['accuracy']:8.1%} {scores['f1']:6.1%}"
            print(f"{title:28} {shares} {scores['examples']:7,} {seconds:7.0f}", flush=True)
            if not origin:
                commonest(name)


def commonest(name: str) -> None:
    task = load_model(find_run(name)).task
    assert isinstance(task, LabelTask)
    accuracy = task.commonest_accuracy(task.corpus.split("test", LabelledSplit).records)
    print(f"{'the commonest label':28} {accuracy:8.1%}")


def write_genres(folder: Path) -> None:
    """Writes a table for each split. Greek, headings and addresses are left as they are."""
    rows: dict[str, list[tuple[str, str]]] = {"train": [], "val": [], "test": []}
    for path in fetch("cicero", no_progress):
        work = int(path.name.split(".")[1].removeprefix("phi"))
        if work > _LETTERS[-1] or "-lat" not in path.name:
            continue
        genre = "speech" if work <= _LAST_SPEECH else "letter" if work in _LETTERS else "treatise"
        split = "val" if work in _VALIDATED else "test" if work in _TESTED else "train"
        words = " ".join(it.text for it in read(DataSpec(source=str(path)), "texts").all()).split()
        starts = range(0, len(words) - _PASSAGE_WORDS, _PASSAGE_WORDS)
        rows[split] += [(" ".join(words[at : at + _PASSAGE_WORDS]), genre) for at in starts]
    for split, passages in rows.items():
        with (folder / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *passages])


def bag_of_words(folder: Path) -> None:
    """TF-IDF and logistic regression, whose strength is chosen on the validation works."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score, f1_score

    splits = read(DataSpec(source=str(folder)), KIND).splits
    names = "train", "val", "test"
    texts = [[loosely(each.text) for each in splits[name]] for name in names]
    train, val, test = ([each.labels[0] for each in splits[name]] for name in names)
    words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|\S").fit(texts[0])
    known, validated, tested = map(words.transform, texts)
    models = (LogisticRegression(C=c, max_iter=500).fit(known, train) for c in (1, 10, 100))
    guesses = max(models, key=lambda model: model.score(validated, val)).predict(tested)
    shares = f"{accuracy_score(test, guesses):8.1%} {f1_score(test, guesses, average='macro'):6.1%}"
    print(f"{'bag of words':28} {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="of `tx-tui train cicero`")
    parser.add_argument("model", choices=["tagger", "classifier"])
    arguments, settings = parser.parse_known_args()
    base = find_run(arguments.run)
    origins = {"from the run": str(base.path), "from nothing, own recipe": ""}
    with tempfile.TemporaryDirectory() as folder:
        if arguments.model == "tagger":
            fetch("ud-latin-perseus", no_progress)
            same = {"from the run's step 0": untrained_copy(base, Path(folder))}
            compare(same | origins, settings)
            return
        write_genres(Path(folder))
        spelling = ["--set", "lowercase=true", "--set", "fold_spelling=true"]  # as the run has it
        compare(origins, ["--data", folder, *spelling, *settings])
        bag_of_words(Path(folder))


if __name__ == "__main__":
    main()
