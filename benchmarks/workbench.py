"""How often Restore, Scan and Find are right, beside what the library alone gets, and how fast.

python -m benchmarks.workbench RUN                         report on Pliny's letters
python -m benchmarks.workbench RUN SOURCE --library OTHER  or on any other text
python -m benchmarks.workbench RUN --fit                   fit the weights on validation works

The usual library is `latin` without Pliny and without its validation works.
"""

import argparse
import random
import resource
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import regex

from benchmarks.workbench_cases import (
    SLIPS,
    Case,
    Words,
    broken_words,
    latin_library,
    letters_of,
    lost_words,
    passages,
    pliny,
    with_slips,
    words_of,
)
from tx_tui.corpora.records import GAP, Text
from tx_tui.corpora.sources.reading import read
from tx_tui.corpora.spec import DataSpec, no_progress
from tx_tui.corpora.tokenization.corpus import Corpus
from tx_tui.engine import Model, UnknownWordWarning, load
from tx_tui.engine.probes.library.index import Index, cached_index
from tx_tui.engine.probes.library.library import Library, neighbours
from tx_tui.engine.probes.library.opening import source_library
from tx_tui.engine.probes.library.search import exact_matches, quote, search
from tx_tui.engine.probes.library.words import Fold
from tx_tui.engine.runs.store.collection import find_run

_ENDINGS = ("a", "am", "ae", "as", "e", "em", "es", "i", "is", "ibus", "o", "os", "um", "us", "t")
_LEAST_SENTENCE, _MOST_SENTENCE = 6, 30


def _within(ranks: Sequence[int], *tops: int) -> str:
    return ", ".join(f"{sum(rank < top for rank in ranks) / len(ranks):.1%}" for top in tops)


def _rank(truth: object, found: Sequence[object]) -> int:
    return found.index(truth) if truth in found else 10**6


def indexing(source: str, fold: Fold) -> None:
    """Reading included. This comes before torch is loaded, so the memory is the index's own."""
    with tempfile.TemporaryDirectory() as home:
        folder, began = Path(home, "index"), time.perf_counter()
        spec = DataSpec(source=source)
        index = cached_index(folder, lambda: [*read(spec, "texts").all()], fold, no_progress)
        indexed = time.perf_counter()
        Index(folder)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"indexing {len(index.text):,} words: {indexed - began:.0f} s in {peak:.1f} GB; "
            f"opening {time.perf_counter() - indexed:.2f} s"
        )


def restoring(model: Model, library: Library, name: str, cases: Sequence[Case]) -> None:
    ours, alone, shares, seconds = [], [], [], []
    for case in cases:
        (truth,) = library.keys(case.truth)
        began = time.perf_counter()
        (found,) = model.restore(case.text, top=10, library=library.name)
        seconds.append(time.perf_counter() - began)
        ours.append(_rank([truth], [library.keys(each.text) for each in found]))
        shares.append(found[0].p if found else 0)
        before = library.ids(case.before)
        around = neighbours(library.ids(f"{case.before} {GAP} {case.after}"), [len(before)])[0]
        alone.append(_rank(truth, library.likeliest(case.expression(truth), around, 10)))
    print(
        f"{name}, top-1 and top-10: {_within(ours, 1, 10)}; library alone {_within(alone, 1, 10)}\n"
        f"  {len(cases)} gaps; mean p of the first {statistics.mean(shares):.1%}; "
        f"median {statistics.median(seconds):.2f} s"
    )


def _scanned(model: Model, library: Library, words: Words) -> tuple[list[int], list[int]]:
    """The numbers of the flagged words: by Scan, and by the library alone."""
    from tx_tui.engine.probes.adapters.lexicon import CorpusLexicon
    from tx_tui.engine.probes.masks.doubts import LIBRARY_ALONE, Study
    from tx_tui.engine.probes.masks.evidence import Evidence
    from tx_tui.engine.probes.masks.work import Work

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "slips.txt")
        path.write_text("\n".join(words), "utf-8")  # so a flag's line is its word's number
        places = [flag.where for flag in model.scan(path, top=100, library=library.name)]
        work = Work.read(DataSpec(source=str(path)), no_progress)
    lexicon = CorpusLexicon(Corpus.load(find_run(model.name).corpus_dir).tokenizer)
    doubts = Study(work, Evidence(lexicon, [library])).doubts(0, len(work.text))
    doubts.sort(key=lambda doubt: -max(doubt.clues @ LIBRARY_ALONE.vector))
    alone = [work.where(doubt.span[0]) for doubt in doubts]
    ours, theirs = ([int(at.rpartition(":")[2]) - 1 for at in each] for each in (places, alone))
    return ours, theirs


def scanning(
    model: Model, library: Library, name: str, samples: Sequence[Words], fits: Callable[[str], bool]
) -> None:
    draw, ours, alone = random.Random(0), list[int](), list[int]()
    for sample in samples:
        words, planted = with_slips(sample, draw, fits)
        for ranks, flagged in zip((ours, alone), _scanned(model, library, words), strict=True):
            ranks += [_rank(at, flagged) for at in planted]
    print(
        f"{name}, in the first 30 and 100 flags: {_within(ours, SLIPS, 100)}; "
        f"library alone {_within(alone, SLIPS, 100)}\n  {len(ours)} slips"
    )


def finding(library: Library, texts: Sequence[Text], count: int) -> None:
    """A third of a sentence's words are dropped, or get another ending. No model takes part."""
    draw, right, seconds = random.Random(0), 0, []
    sentences = (
        keys for each in texts for keys in map(library.keys, regex.split(r"[.?!]\s", each.text))
    )
    chosen = [keys for keys in sentences if _LEAST_SENTENCE <= len(keys) <= _MOST_SENTENCE]
    chosen = draw.sample([keys for keys in chosen if all(keys)], min(count, len(chosen)))
    for keys in chosen:
        asked = list(keys)
        for at in draw.sample(range(len(keys)), round(len(keys) / 3)):
            stem = regex.sub(r"(?<=..)(?:ibus|[aeiou]+(?:[mst]|nt)?)$", "", keys[at])
            other = draw.choice([stem + each for each in _ENDINGS if stem + each != keys[at]])
            asked[at] = draw.choice(["", other])
        began = time.perf_counter()
        matches = search(library, [key for key in asked if key], 20).first
        for match in matches:
            quote(library.index, match, 12)
        seconds.append(time.perf_counter() - began)
        first = matches[0].positions
        sources = exact_matches(library, keys).tolist()
        right += any(
            2 * sum(0 <= at - start < len(keys) for at in first) > len(first) for start in sources
        )
    print(
        f"a changed sentence's source is first: {right / len(chosen):.1%}\n"
        f"  {len(chosen)} sentences; median {statistics.median(seconds):.3f} s, "
        f"most {max(seconds):.3f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("source", nargs="?")
    parser.add_argument("--library")
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--time-index", action="store_true", help="index the library anew")
    parser.add_argument("--bare", action="store_true", help="strip the text of punctuation")
    parser.add_argument("--lost", type=int, default=1500, help="words")
    parser.add_argument("--broken", type=int, default=1000, help="words")
    parser.add_argument("--samples", type=int, default=8, help="of 4,000 words, to scan")
    parser.add_argument("--sentences", type=int, default=1000, help="to find")
    arguments = parser.parse_args()
    name = arguments.library or latin_library()
    fold = Corpus.load(find_run(arguments.run).corpus_dir).tokenizer.normalize
    if arguments.time_index:
        indexing(name, fold)
    if arguments.fit:
        from benchmarks.workbench_fit import fit

        return fit(arguments.run, name, arguments.lost, arguments.broken, arguments.samples)

    warnings.simplefilter("ignore", UnknownWordWarning)
    model, library = load(arguments.run), source_library(name, fold, no_progress)
    words = words_of(arguments.source or pliny())
    if arguments.bare:
        words = regex.findall(r"\p{L}+", " ".join(words))
    print(model)
    for title, cases in (
        ("a lost word", lost_words(words, arguments.lost)),
        ("three lost letters", broken_words(words, arguments.broken)),
    ):
        if cases:
            restoring(model, library, title, cases)

    def is_word(word: str) -> bool:
        return library.count(*library.keys(letters_of(word))) > 0

    if samples := passages(words, arguments.samples):
        scanning(model, library, "slips", samples, lambda slip: not is_word(slip))
        scanning(model, library, "slips that make another word", samples, is_word)
    if arguments.sentences:
        numbers = random.Random(0).choices(range(len(library.index.passage_starts)), k=20_000)
        texts = [Text(library.index.passage(number).text) for number in numbers]
        finding(library, texts, arguments.sentences)


if __name__ == "__main__":
    main()
