import json
from contextlib import suppress

import pytest

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.sources.fitting import fit_of

KINDS = ("pairs", "texts", "conversations", "labelled texts")


def lines(row, header=""):
    return header + "".join(row.format(n=n, odd=n % 2) + "\n" for n in range(40))


def json_lines(record):
    return "".join(json.dumps(record).replace("#", str(n)) + "\n" for n in range(40))


PROSE = lines("Gallia est omnis divisa in partes {n}.")
MESSAGES = [{"role": "user", "content": "#?"}, {"role": "assistant", "content": "#!"}]
SOURCES = {
    "prose": ("texts", {"a.txt": PROSE}),
    "verse with commas": ("texts", {"a.txt": lines("arma {n}, virumque cano {n}")}),
    "a text column": ("texts", {"a.csv": lines("{n},ita {n},1900", "id,text,year\n")}),
    "a library": ("texts", {f"{a}/{w}/1.txt": PROSE + a + w for a in "ab" for w in "xy"}),
    "two languages": ("pairs", {"a.csv": lines("hund {n},dog {n}", "de,en\n")}),
    "tabs and no header": ("pairs", {"a.txt": lines("canis {n}\tdog {n}")}),
    "parallel files": ("pairs", {"a.de": lines("hund {n}"), "a.en": lines("dog {n}")}),
    "questions": ("conversations", {"a.csv": lines("why {n},so {n}", "question,answer\n")}),
    "messages": ("conversations", {"a.jsonl": json_lines({"messages": MESSAGES})}),
    "Alpaca": (
        "conversations",
        {"a.jsonl": json_lines({"instruction": "add", "input": "#", "output": "# more"})},
    ),
    "labels": ("labelled texts", {"a.csv": lines("ita {n},{odd}", "text,label\n")}),
    "labels and no header": ("labelled texts", {"a.csv": lines("ita {n},kind{odd}")}),
    "classes": ("labelled texts", {f"{c}/{n}.txt": f"{c} {n}" for c in "ab" for n in range(9)}),
    "a treebank": (
        "labelled texts",
        {"a.conllu": lines("1\tw{n}\tw\tTAG{odd}\t_\t_\t0\troot\t_\t_\n")},
    ),
}


@pytest.mark.parametrize(("meant", "files"), SOURCES.values(), ids=SOURCES)
def test_the_type_that_was_meant_fits_best(tmp_path, meant, files):
    folder = tmp_path / "data"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    source = folder / next(iter(files)) if len(files) == 1 else folder
    fits = dict.fromkeys(KINDS, 0)
    for kind in KINDS:
        with suppress(UserError):
            fits[kind] = fit_of(str(source), kind)
    assert fits.pop(meant) > max(fits.values())
