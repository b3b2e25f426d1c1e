"""Runs that are trained once in a test process, and copied to each test that wants one."""

import random
import shutil

from tx_tui.engine import train

ANIMALS = {"canis": "latrat", "ovis": "balat", "leo": "rugit", "lupus": "ululat", "bos": "mugit"}
TINY = {"width": 32, "heads": 2, "layers": 1, "feed_forward": 64, "validations": 2}
PLACES = ["in silva", "ad flumen", "sub arbore", "prope montem", "=1+1", 'apud "Romam"']

_trained = {}


def fable():
    """Each animal has its own cry, so there is something to learn."""
    draw = random.Random(0).choice
    return "\n\n".join(
        " ".join(
            f"{(animal := draw(list(ANIMALS))).title()} {ANIMALS[animal]}, {draw(PLACES)}."
            for _ in range(4)
        )
        for _ in range(100)
    )


def _train(name, folder):
    (folder / "fable.txt").write_text(fable())
    text = {"data": folder / "fable.txt", "context": 16, "batch_size": 16, "validation_size": 200}
    pairs = {"batch_size": 32, "validation_size": 20, "lr": 0.02}
    task, settings = {
        "copier": ("copy", pairs | {"steps": 150}),
        "numbers": ("translate", pairs | {"data": "numbers", "steps": 10}),
        "fable": ("cicero", text | {"steps": 60, "lr": 0.02, "vocab_size": 90}),
        "old-fable": ("cicero", text | {"steps": 30, "lr": 0.01, "preset": "textbook"}),
    }[name]
    train(task, name=name, quiet=True, device="cpu", precision="fp32", **TINY, **settings)


def small_run(name, home):
    """Puts the run `name` in `home`, and returns its folder."""
    path = home / "runs" / name
    if name not in _trained:
        store = home.parent.parent / f"trained-{name}"
        store.mkdir()
        _train(name, store)
        _trained[name] = shutil.copytree(path, store / name)
    elif not path.exists():
        shutil.copytree(_trained[name], path)
    return path
