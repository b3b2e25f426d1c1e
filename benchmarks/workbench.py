"""How often Restore and Scan are right, against a word list and a spell checker, and how fast.

python benchmarks/workbench.py RUN SOURCE     report on another author's text
python benchmarks/workbench.py RUN --tune restore.UNSEEN_NATS=4 scan.UNSEEN_NATS=6

Without a source it reads the run's validation text. Tune only there, or on the validation works
of `latin`. Restore's constants gave the true words the greatest share, over 1,000 such gaps in
those of the works that are not Cicero's, and 740 of other shapes there and in Cicero's.
"""

import argparse
import random
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import regex
from rapidfuzz import distance, process

from tx_tui.corpora.records import GAP
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.corpora.tokenization.tokenizer import Tokenizer
from tx_tui.corpora.tokenization.words import join_words
from tx_tui.engine import Model, UnknownWordWarning, load
from tx_tui.engine.probes.masks import restore, scan
from tx_tui.engine.runs.collection import find_run

_WORD = regex.compile(r"(?<!\S)(\p{P}*)([a-z]+)(\p{P}*)(?!\S)")
_LOST, _LEAST_LETTERS, _REACH = 3, 7, 25
_SLIPS, _WORDS, _FLAGS, _LEAST_SLIP_LETTERS = 30, 4000, 100, 4
_LETTERS = "abcdefghilmnopqrstux"

Words = Sequence[str]  # between spaces, with their punctuation


def _letters(word: str) -> str:
    match = _WORD.fullmatch(word)
    return match[2] if match else ""


def _cuts(word: str) -> range:
    return range(1, len(word) - _LOST)


def _right(ranks: Sequence[int]) -> str:
    first, five = (sum(rank < top for rank in ranks) / len(ranks) for top in (1, 5))
    return f"top-1 {first:.1%}, top-5 {five:.1%}"


def restoring(model: Model, tokenizer: Tokenizer, words: Words, cases: int) -> None:
    """Three letters are lost from inside a word of seven or more."""
    fitting: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for word in sorted(tokenizer.counts, key=lambda word: -tokenizer.counts[word]):
        for cut in _cuts(word):
            fitting[word[:cut], word[cut + _LOST :]].append(word)

    def listed(word: str, cut: int) -> int:
        return [*fitting[word[:cut], word[cut + _LOST :]][:5], *[""] * 5, word].index(word)

    draw = random.Random(0)
    long = [at for at, word in enumerate(words) if len(_letters(word)) >= _LEAST_LETTERS]
    ours, theirs, shares, seconds = [], [], [], []
    for at in draw.sample(long, min(cases, len(long))):
        truth = _letters(words[at])
        cut = draw.choice(_cuts(truth))
        broken = words[at].replace(truth, f"{truth[:cut]}[{'.' * _LOST}]{truth[cut + _LOST :]}")
        text = " ".join([*words[max(0, at - _REACH) : at], broken, *words[at + 1 : at + _REACH]])
        began = time.perf_counter()
        found = [each for gap in model.restore(text) for each in gap]
        seconds.append(time.perf_counter() - began)
        ours.append([*(each.text for each in found), *[""] * 5, truth].index(truth))
        theirs.append(listed(truth, cut))
        shares.append(found[0].p if found else 0)
    everywhere = [listed(word := _letters(words[at]), draw.choice(_cuts(word))) for at in long]
    print(
        f"  restore, model: {_right(ours)}; mean share of the first {statistics.mean(shares):.1%}"
    )
    print(
        f"  restore, word list: {_right(theirs)}; of all {len(long):,} words {_right(everywhere)}"
    )
    print(f"  {len(ours)} gaps; median {statistics.median(seconds):.2f} s, most {max(seconds):.2f}")


def _spell_checker(tokenizer: Tokenizer, words: Words) -> list[int]:
    """The unknown words that are one letter from a known one, by how common that one is."""
    known, counts = list(tokenizer.counts), tokenizer.counts
    scores = {}
    for at, word in enumerate(map(_letters, words)):
        if word and word not in counts:
            near = process.extract(
                word, known, scorer=distance.OSA.distance, score_cutoff=1, limit=None
            )
            scores[at] = max((counts[match] for match, _, _ in near), default=0)
    return sorted(scores, key=lambda at: -scores[at])[:_FLAGS]


def _scanned(model: Model, words: Words) -> list[int]:
    """With a word on each line, a flag's place is the word's number."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "slips.txt")
        path.write_text("\n".join(words), "utf-8")
        flags = model.scan(path, top=_FLAGS)
    return [int(flag.where.rpartition(":")[2]) - 1 for flag in flags]


def scanning(model: Model, tokenizer: Tokenizer, words: Words, samples: int) -> None:
    """One letter is changed, in each of thirty words of four letters or more."""
    draw = random.Random(0)
    found = {"model": 0, "spell checker": 0}
    seconds = 0.0
    starts = range(0, len(words) - _WORDS + 1, _WORDS)
    starts = starts[:: max(1, len(starts) // samples)][:samples]
    for start in starts:
        sample = list(words[start : start + _WORDS])
        long = [at for at, word in enumerate(sample) if len(_letters(word)) >= _LEAST_SLIP_LETTERS]
        planted = set(draw.sample(long, _SLIPS))
        for at in sorted(planted):
            truth = _letters(sample[at])
            cut = draw.randrange(len(truth))
            slip = truth[:cut] + draw.choice(_LETTERS.replace(truth[cut], "")) + truth[cut + 1 :]
            sample[at] = sample[at].replace(truth, slip)
        began = time.perf_counter()
        found["model"] += len(planted.intersection(_scanned(model, sample)))
        seconds += time.perf_counter() - began
        found["spell checker"] += len(planted.intersection(_spell_checker(tokenizer, sample)))
    for name, count in found.items():
        print(f"  scan, {name}: {count / _SLIPS / len(starts):.1%} among the first {_FLAGS} flags")
    print(f"  {len(starts)} samples; {seconds / len(starts) / _WORDS * 1e4:.0f} s for 10,000 words")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("source", nargs="?")
    parser.add_argument("--tune", nargs="+", default=[], metavar="PROBE.CONSTANT=VALUE")
    parser.add_argument(
        "--gaps", type=int, default=2000, help="400 leave top-1 uncertain by 2.4 points"
    )
    parser.add_argument("--samples", type=int, default=5, help="of 4,000 words, to scan")
    arguments = parser.parse_args()
    for setting in arguments.tune:
        probe, constant, value = regex.split("[.=]", setting, maxsplit=2)
        constants = vars({"restore": restore, "scan": scan}[probe])
        constants[constant] = type(constants[constant])(value)
    warnings.simplefilter("ignore", UnknownWordWarning)
    model, corpus = load(arguments.run), Corpus.load(find_run(arguments.run).corpus_dir)
    tokenizer = corpus.tokenizer
    if arguments.source:
        texts = read(DataSpec(source=arguments.source), "texts").all()
        text = " ".join(text for text, _ in texts).replace(GAP, " ")
    else:
        val = corpus.texts("val").words
        text = join_words([tokenizer.word(val[at]) for at in range(len(val))])
    words = regex.sub(r"[\[\]]", "", tokenizer.normalize(text)).split()

    print(model, *arguments.tune)
    for measure, size in (restoring, arguments.gaps), (scanning, arguments.samples):
        if size:
            measure(model, tokenizer, words, size)


if __name__ == "__main__":
    main()
