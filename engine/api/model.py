"""A trained or pretrained model, to question and to take away."""

import os
import secrets
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.labelled import Labelled
from tx_tui.corpora.spec import DataSpec, Leiden, Progress, no_progress
from tx_tui.engine.api.defaults import (
    BEAM,
    FLAGS,
    MASK_CANDIDATES,
    NEIGHBORS,
    PASSAGES,
    TEMPERATURE,
    WRITTEN_TOKENS,
)
from tx_tui.engine.api.export.destination import building, free_folder
from tx_tui.engine.api.export.embeddings import write_embeddings
from tx_tui.engine.probes.inside.names import parse_heads
from tx_tui.engine.probes.library.flags import Flags
from tx_tui.engine.probes.limits import MAX_BEAM, check_count
from tx_tui.engine.runs import queries
from tx_tui.engine.runs.queries.base import unspelt_phrase
from tx_tui.engine.runs.queries.labels import Embed, Embedded, Labelling

if TYPE_CHECKING:
    from tx_tui.engine.probes.answering import Answerer
    from tx_tui.engine.training.weights import StoredModel

_AnswerT = TypeVar("_AnswerT")
_Masks = list[list[queries.Candidate]]
Source = str | os.PathLike[str]


class UnknownWordWarning(UserWarning):
    """The model has not seen a word. The message suggests near spellings."""


class Restorations(list[list[queries.Restoration]]):
    """The candidates for each gap."""

    edition = ""
    """The text with the first choices in their brackets."""


def _not_seen(unknown: queries.Unknown, writes: bool) -> str:
    """Words the warning about an unknown word. A model that writes can only lack a character."""
    what = "character" if writes and len(unknown.word) == 1 else "word"
    hint = f" Did you mean {' or '.join(unknown.suggestions)}?" if unknown.suggestions else ""
    return f"The model has not seen the {what} {unknown.word!r}.{hint}"


def _warn_unspelt(share: float, stacklevel: int) -> None:
    if share:
        warnings.warn(unspelt_phrase(share), UnknownWordWarning, stacklevel=stacklevel)


def _text(given: object) -> str:
    if not isinstance(given, str):
        raise UserError(f"Text is needed here, not {type(given).__name__}. Give one str.")
    return given


def _library(given: Source | None) -> str:
    return "" if given is None else DataSpec(source="").reading(given, None, None, None).source


def _texts(given: object) -> list[str]:
    return list(map(_text, given)) if isinstance(given, Iterable) else [_text(given)]


class Model:
    """What `train`, `resume` and `load` return. It works in fp32.

    A question that can't be answered raises `UserError`.
    """

    def __init__(self, name: str, answerer: "Answerer", stored: "StoredModel | None") -> None:
        self.name = name
        self.step = stored.checkpoint.step if stored else None
        """The step of the checkpoint; None for a pretrained model."""
        self._answerer = answerer
        self._stored = stored

    def __repr__(self) -> str:
        return f"Model(name={self.name!r}, step={self.step})"

    @overload
    def translate(self, text: str, *, beam: int = BEAM) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], *, beam: int = BEAM) -> list[str]: ...
    def translate(self, text: str | Iterable[str], *, beam: int = BEAM) -> str | list[str]:
        """Translates one text, or many at once, which is much faster. A `beam` of 1 is greedy."""
        if isinstance(text, str):
            return self._ask(queries.Translate(text, beam), queries.Translated).hypotheses[0].text
        translations = self._answerer.translate_lines(lines := _texts(text), beam)
        _warn_unspelt(self._answerer.unspelt(lines), stacklevel=3)
        return translations

    @overload
    def fill_mask(self, text: str, *, top: int = MASK_CANDIDATES) -> _Masks: ...  # type: ignore[overload-overlap]
    @overload
    def fill_mask(self, text: Iterable[str], *, top: int = MASK_CANDIDATES) -> list[_Masks]: ...
    def fill_mask(
        self, text: str | Iterable[str], *, top: int = MASK_CANDIDATES
    ) -> _Masks | list[_Masks]:
        """For each `[MASK]`, the likeliest whole words, each with `token` and probability `p`.

        Many texts give a list of such answers.
        """
        if isinstance(text, str):
            return self._ask(queries.FillMask(text, top), queries.Filled).masks
        return [self._ask(queries.FillMask(one, top), queries.Filled).masks for one in _texts(text)]

    def restore(
        self,
        text: str,
        *,
        top: int = MASK_CANDIDATES,
        library: Source | None = None,
        progress: Progress = no_progress,
    ) -> Restorations:
        """For each gap, such as `scri[..]s` or `[---]`, the words that fit: `text` and `p`."""
        query = queries.Restore(_text(text), top, _library(library))
        answer = self._ask(query, queries.Restored, progress)
        found = Restorations(gap.candidates for gap in answer.gaps)
        found.edition = answer.edition
        return found

    def scan(
        self,
        source: Source,
        *,
        top: int = FLAGS,
        library: Source | None = None,
        columns: str | None = None,
        encoding: str | None = None,
        language: str | None = None,
        leiden: Leiden | None = None,
        progress: Progress = no_progress,
    ) -> Flags:
        """The most suspect readings, each with `where`, `word`, `suggestion` and `strength`."""
        spec = DataSpec(source="").reading(source, columns, encoding, language, leiden)
        found = self._answerer.scan(spec, _library(library), top, progress)
        _warn_unspelt(found.unspelt, stacklevel=3)
        return Flags(found)

    def find(
        self,
        text: str,
        *,
        top: int = PASSAGES,
        library: Source | None = None,
        progress: Progress = no_progress,
    ) -> queries.Found:
        """A phrase's `total`, and `passages` (`where`, `text`, `exact`): exact, then similar."""
        return self._ask(queries.Find(_text(text), top, _library(library)), queries.Found, progress)

    @overload
    def label(self, text: str) -> Labelling: ...  # type: ignore[overload-overlap]
    @overload
    def label(self, text: Iterable[str]) -> list[Labelling]: ...
    def label(self, text: str | Iterable[str]) -> Labelling | list[Labelling]:
        """A classifier's `labels` (`label`, `p`), or a tagger's `words` (`word`, `label`, `p`).

        Many texts give a list of such answers, which is much faster.
        """
        if isinstance(text, str):
            return self.label([text])[0]
        return self._answerer.label([Labelled(one, ()) for one in _texts(text)], no_progress)

    def label_source(
        self,
        source: str | os.PathLike[str],
        *,
        columns: str | None = None,
        encoding: str | None = None,
        language: str | None = None,
        progress: Progress = no_progress,
    ) -> list[Labelling]:
        """As `label`, for all of a source. Each answer also has its `where` and its `text`."""
        from tx_tui.corpora.sources.to_label import texts_to_label

        spec = DataSpec(source="").reading(source, columns, encoding, language)
        texts = texts_to_label(spec, self.label("").words is None, progress)
        found = zip(self._answerer.label(texts, progress), texts, strict=True)
        return [
            replace(answer, where=text.where, text=text.text, lines=getattr(text, "lines", None))
            for answer, text in found
        ]

    @property
    def labels(self) -> list[str]:
        """All that a classifier or a tagger can give."""
        return self._answerer.labels()

    def embed(self, text: str, *, word: str = "") -> NDArray[np.float32]:
        """A BERT's vector for a text, or for `word` in it: the mean of its last layer's output."""
        return np.array(self._ask(Embed(_text(text), _text(word)), Embedded).vector, np.float32)

    def tokenize(self, text: str) -> list[queries.Token]:
        """What the model reads for `text`: each `token` and its `id`."""
        return self._ask(queries.Tokenize(_text(text)), queries.Tokenized).tokens

    def generate(
        self,
        text: str = "",
        *,
        tokens: int = WRITTEN_TOKENS,
        temperature: float = TEMPERATURE,
        top_k: int = 0,
        seed: int | None = None,
    ) -> str:
        """What a GPT adds to `text`. A `temperature` of 0 is greedy; a `top_k` of 0 allows all."""
        seed = secrets.randbits(32) if seed is None else seed
        query = queries.Generate(text, tokens, temperature, top_k, seed)
        return self._ask(query, queries.Generated).text

    def chat(
        self,
        text: str,
        *,
        history: Iterable[tuple[str, str]] = (),
        system: str = "",
        base: bool = False,
        tokens: int = WRITTEN_TOKENS,
        temperature: float = TEMPERATURE,
        top_k: int = 0,
        seed: int | None = None,
    ) -> str:
        """The answer to a message. `history` has the earlier ones, each with its answer.

        With `base`, the adapter is off. The other options are those of `generate`.
        """
        if queries.Chat.__name__ not in self._answerer.capabilities:
            raise UserError(
                f"{self.name} has no chat template. A GPT gets one from `tx-tui train chat --from`."
            )
        if base and queries.ChatWithBase.__name__ not in self._answerer.capabilities:
            raise UserError(f"{self.name} has no adapter to switch off. Ask it without the base.")
        turns = [_texts([turn] if isinstance(turn, str | dict) else turn) for turn in history]
        if any(len(turn) != 2 for turn in turns):
            raise UserError("A turn of the history is a message and its answer. Give pairs.")
        seed = secrets.randbits(32) if seed is None else seed
        query = (queries.ChatWithBase if base else queries.Chat)(
            *(_text(text), tokens, temperature, top_k, seed),
            history=tuple((message, answer) for message, answer in turns),
            system=_text(system),
        )
        return self._ask(query, queries.Generated).text.strip()

    def vector(self, word: str) -> NDArray[np.float32]:
        """A word's input embedding; for a word in pieces, the mean of theirs."""
        answer = self._ask(queries.Neighbors(_text(word), 1), queries.Neighborhood)
        if not answer.vector:
            raise UserError(f"{word!r} has no vector in this model. Try another word.")
        return np.array(answer.vector, np.float32)

    def vectors(self) -> tuple[list[str], NDArray[np.float32]]:
        """The words that can be neighbours, and their vectors: [words, width]."""
        return self._answerer.word_vectors()

    def neighbors(self, word: str, *, top: int = NEIGHBORS) -> list[queries.Neighbor]:
        """The words nearest by cosine to a word or a sum like `a - b + c`.

        Each has its `token`, `similarity` and `count`.
        """
        return self._ask(queries.Neighbors(_text(word), top), queries.Neighborhood).neighbors

    def pca(self, words: str | Sequence[str]) -> queries.Projection:
        """Projects words on a plane: `points` (`token`, `x`, `y`) and the shares `explained`.

        One word alone is shown with its neighbours.
        """
        words = words.split() if isinstance(words, str) else _texts(words)
        return self._ask(queries.Pca(tuple(words)), queries.Projection)

    def attention(self, text: str) -> list[queries.AttentionMap]:
        """A map for each `kind`, `layer` and `head`, of `weights` by `rows` and `columns`."""
        return self._ask(queries.Attend(_text(text)), queries.Attended).maps

    def steps(self, text: str, *, head: str = "1.1") -> list[queries.Stage]:
        """The text's way through one head: each stage's `name`, `does`, `shape` and `values`."""
        heads = self._heads(head)
        if len(heads) != 1:
            raise UserError("A text is followed through one head. Name it as LAYER.HEAD.")
        return self._ask(queries.StepThrough(_text(text), heads[0]), queries.Stages).stages

    def lens(self, text: str, *, top: int = MASK_CANDIDATES) -> list[list[queries.Candidate]]:
        """Each layer's guesses for the first mask or the next token, if the model ended there."""
        return self._ask(queries.Lens(_text(text), top), queries.Lensed).layers

    def heads(self, *, rank: bool = False, text: str = "") -> list[dict[str, Any]]:
        """Each `head` with its `pattern` and `scores`; if ranked, the `rise` in loss without it.

        A pretrained model has no validation data, so it is ranked on its own answer to `text`.
        """
        scored = self._ask(queries.ScoreHeads(), queries.ScoredHeads).heads
        with_kind = len({each.head.kind for each in scored}) > 1
        records: dict[queries.Head, dict[str, Any]] = {
            it.head: {"head": it.head.name(with_kind), "pattern": it.pattern, "scores": it.scores}
            for it in scored
        }
        if not rank:
            return list(records.values())
        ranked = self._ask(queries.RankHeads(_text(text)), queries.RankedHeads).heads
        most_needed_first = sorted(ranked, key=lambda each: -each.rise)
        return [records[each.head] | {"rise": each.rise} for each in most_needed_first]

    def without(self, heads: str | Iterable[str]) -> "Model":
        """The same model with these heads off, as in `"1.2,2.1"`. This one stays whole."""
        return Model(self.name, self._answerer.without(self._heads(heads)), self._stored)

    def _heads(self, names: str | Iterable[str]) -> tuple[queries.Head, ...]:
        return parse_heads(names, self._ask(queries.Introduce(), queries.ModelInfo).attention_kind)

    def evaluate(
        self,
        split: Literal["val", "test"] = "val",
        *,
        data: str | os.PathLike[str] | None = None,
        columns: str | None = None,
        encoding: str | None = None,
        language: str | None = None,
        leiden: Leiden | None = None,
        beam: int = BEAM,
        progress: Progress = no_progress,
    ) -> dict[str, float | str]:
        """`loss` and the task's scores on a whole split, and how they were measured.

        With `data`, on all of that source instead; running text also gets `bits_per_word`.
        """
        from tx_tui.corpora.prepare import OTHER_SPLIT, with_other_text
        from tx_tui.corpora.record_types import record_type
        from tx_tui.engine.tasks.task import make_task

        stored = self._of_run("evaluated")
        if split not in ("val", "test"):
            raise UserError(f"{split!r} is not a held-out split. Choose val or test.")
        check_count("The beam", beam, MAX_BEAM)
        task, name = stored.task, str(split)
        if data is not None:
            spec = task.config.data.reading(data, columns, encoding, language, leiden)
            corpus = with_other_text(task.corpus, spec, progress)
            task, name = make_task(task.config, corpus), OTHER_SPLIT
        with self._answerer.inference():
            result = task.evaluate(stored.model, name, None, beam, progress)
        report: dict[str, float | str] = {**result.scores, "split": name}
        ids = task.corpus.split(name, record_type(task.corpus.kind).split_class()).token_ids
        report["unspelt"] = float(np.mean(np.concatenate(ids) == task.tokenizer.special.unk))
        report |= {"examples": result.examples, "step": stored.checkpoint.step}
        if result.beam:
            report["beam"] = result.beam
        if result.signature:
            report["signature"] = result.signature
        return report

    def export(self, folder: str | os.PathLike[str], *, adapter: bool = False) -> Path:
        """Write a new folder that stock `transformers` loads, with a model card.

        A LoRA run is merged into its base. With `adapter`, the folder is for `peft` instead.
        """
        stored, target = self._of_run("exported"), free_folder(folder)
        if self._answerer.off:
            raise UserError("An export has all its heads. Export the whole model.")

        from tx_tui.engine.api.export.card import model_card

        with building(target) as draft:
            stored.task.backbone.export(stored.model, draft, BEAM, adapter)
            (draft / "README.md").write_text(
                model_card(self.name, stored, adapter), encoding="utf-8"
            )
        return target

    def export_embeddings(self, folder: str | os.PathLike[str]) -> Path:
        """Write `vectors()` to a new folder: word2vec.txt, vectors.tsv and metadata.tsv."""
        target = free_folder(folder)
        with building(target) as draft:
            write_embeddings(*self.vectors(), draft)
        return target

    def _ask(
        self, query: queries.Query, expected: type[_AnswerT], progress: Progress = no_progress
    ) -> _AnswerT:
        answer = self._answerer.answer(query, self.step, progress)
        if isinstance(answer, queries.Refusal):
            raise UserError(answer.reason)
        assert isinstance(answer, expected)
        for unknown in getattr(answer, "unknown", []):
            text = _not_seen(unknown, queries.Generate.__name__ in self._answerer.capabilities)
            warnings.warn(text, UnknownWordWarning, stacklevel=3)
        _warn_unspelt(getattr(answer, "unspelt", 0), stacklevel=4)
        return answer

    def _of_run(self, done: str) -> "StoredModel":
        if self._stored is None:
            raise UserError(
                f"{self.name} is pretrained or a script's, and only a run with checkpoints of ours "
                f"can be {done}. Name such a run."
            )
        return self._stored
