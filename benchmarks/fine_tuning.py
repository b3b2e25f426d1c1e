"""What a run's model is worth to a short run on another text, against starting from nothing.

python benchmarks/fine_tuning.py cicero-1 pliny.xml

Both are scored on the text's validation split, which is the same words for both. The one from
nothing learns its own vocabulary. The runs are deleted afterwards.
"""

import argparse
import secrets

from tx_tui.engine import load, train
from tx_tui.engine.runs.store.collection import delete_run, find_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a masked language model's")
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()

    base = find_run(arguments.run)
    starts = {
        "from the run": {"init_from": str(base.path)},
        "from nothing": {"fold_spelling": base.config().data.fold_spelling},
    }
    shared = {"data": arguments.data, "steps": arguments.steps, "validations": 1, "quiet": True}
    print(f"{'':14} {'step':>5} {'top-1':>6} {'top-5':>6} {'words':>7}")
    for label, settings in starts.items():
        name = f"benchmark-{secrets.token_hex(4)}"
        train("cicero", name=name, validation_size=100, **shared, **settings)
        for step in (0, arguments.steps) if "init_from" in settings else (arguments.steps,):
            scores = load(name, step=step).evaluate()
            top = f"{scores['top1']:6.1%} {scores['top5']:6.1%}"
            print(f"{label:14} {step:5} {top} {scores['examples']:7,}", flush=True)
        delete_run(find_run(name))


if __name__ == "__main__":
    main()
