"""Writing: draw a token from the model's probabilities, append it, and ask again."""

import math
import time
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, cycle, groupby

import numpy as np
import regex
import torch
from numpy.typing import NDArray

from tx_tui.corpora.common.signs import show_spaces
from tx_tui.corpora.errors import UserError
from tx_tui.corpora.records import Message
from tx_tui.corpora.tokenization.words import STANDS_ALONE
from tx_tui.engine.probes.adapters.base import Context, finite
from tx_tui.engine.probes.adapters.causal_lm import CausalLM
from tx_tui.engine.probes.limits import MAX_TOP, check_count, check_size, check_text
from tx_tui.engine.runs.queries import (
    Answer,
    Chat,
    ChatWithBase,
    Choice,
    Generate,
    Generated,
    Surprise,
    Surprises,
    WordSurprise,
    WrittenToken,
)

MAX_WRITTEN_TOKENS = 100_000
MAX_TEMPERATURE = 100
_MOST_SURPRISES = 2000
_SPACED_WORD = regex.compile(rf"\s*(?:{STANDS_ALONE}|(?:(?!{STANDS_ALONE})\w)+|\S)|\s+")

Floats = NDArray[np.float64]


@CausalLM.answers(Generate)
def generate(model: CausalLM, query: Generate, _: Context) -> Generated:
    text = model.typed(query.text)
    return _write(model, query, text, model.row(text) or model.start, model.ends)


@CausalLM.answers(Chat, when=lambda model: model.template is not None)
def chat(model: CausalLM, query: Chat, _: Context) -> Generated:
    """Answers a message. Messages are read as they are given, like those of a training file."""
    assert model.template
    texts = [query.system, *chain(*query.history), query.text]
    check_text(*texts)
    system, *turns = (text.encode(errors="replace").decode() for text in texts)
    if not turns[-1].strip():
        _check(model, query)
        return Generated([], True, 0.0, [])
    messages = list(map(Message, cycle(("user", "assistant")), turns))
    prompt = model.template.prompt([Message("system", system)] * bool(system) + messages)
    if len(prompt) >= model.context:
        raise UserError(
            f"The conversation has {len(prompt):,} tokens, and this model reads {model.context:,}. "
            "Shorten it, or start a new one."
        )
    if max(prompt, default=0) >= model.vocabulary_size:
        raise UserError(
            "The tokenizer has a token for this chat that the model lacks. Try another."
        )
    end = model.template.turn_end
    return _write(model, query, turns[-1], prompt, model.ends.union(() if end is None else [end]))


@CausalLM.answers(ChatWithBase, when=lambda model: model.has_base and model.template is not None)
def chat_with_base(model: CausalLM, query: ChatWithBase, context: Context) -> Answer:
    with model.as_base():
        return chat(model, query, context)


def _write(
    model: CausalLM, query: Generate, text: str, prompt: list[int], ends: frozenset[int]
) -> Generated:
    _check(model, query)
    started = time.perf_counter()
    ids, never = [*prompt, *query.written], [id for id in model.never_written if id not in ends]
    following = _following(model, ids, framed=not isinstance(query, Chat))
    tokens: list[WrittenToken] = []
    deadline, ended = math.inf, False
    # With the seed alone, one lucky token would follow every prompt.
    seed = query.seed, zlib.crc32(text.encode())
    for place, logits in enumerate(following, len(query.written)):
        if query.seconds and not tokens:
            # Each part reads the text again, which must not be most of the work.
            now = time.perf_counter()
            deadline = now + max(query.seconds, (now - started) * bool(query.written))
        p, chances = _softmax(logits), _chances(logits, never, query)
        # Racing against noise that does not depend on the model is a fair draw, and keeps its
        # texts alike from one step of training to the next.
        noise = np.random.default_rng([*seed, place]).exponential(size=len(p))
        drawn = int((chances / noise).argmax())
        if ended := drawn in ends:
            break
        chosen, *likeliest = (
            Choice(id, model.added_text(ids, id), float(p[id]), float(chances[id]))
            for id in (drawn, *_largest(p, query.choices).tolist())
        )
        tokens.append(WrittenToken(chosen, likeliest))
        ids.append(drawn)
        if len(tokens) == query.tokens or time.perf_counter() > deadline:
            break
    return Generated(tokens, ended, time.perf_counter() - started, model.unknown(text))


def window_start(length: int, context: int) -> int:
    """Returns where the model starts reading a text that outgrows its context.

    A quarter is forgotten at a time, as the cache must be built anew whenever the start moves.
    """
    hop = max(1, context // 4)
    return max(0, math.ceil((length - context) / hop) * hop)


def _following(model: CausalLM, ids: list[int], framed: bool) -> Iterator[Floats]:
    """The logits of the token after `ids`, again and again while the caller appends to it."""
    while True:
        seen = start = window_start(len(ids), model.context)
        read = model.reader(framed)
        while window_start(len(ids), model.context) == start:
            logits, seen = read(ids[seen:]), len(ids)
            yield finite(logits).cpu().double().numpy()


def _softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum())


def _largest(values: Floats, count: int) -> NDArray[np.int64]:
    return torch.from_numpy(values).topk(min(count, len(values))).indices.numpy()


def _chances(logits: Floats, never: Sequence[int], query: Generate) -> Floats:
    logits = logits.copy()
    logits[list(never)] = -np.inf
    if top_k := query.top_k if query.temperature else 1:
        kept = _largest(logits, top_k)
        logits, values = np.full_like(logits, -np.inf), logits[kept]
        logits[kept] = values
    return _softmax(logits / max(query.temperature, 1e-30))


def _check(model: CausalLM, query: Generate) -> None:
    check_count("The number of tokens", query.tokens, MAX_WRITTEN_TOKENS)
    check_size(query.choices, "choices", MAX_TOP)
    if not 0 <= query.temperature <= MAX_TEMPERATURE:
        raise UserError(
            f"The temperature can't be {query.temperature:g}. Choose from 0 to {MAX_TEMPERATURE}."
        )
    if query.top_k < 0:
        raise UserError(f"Top-k can't be {query.top_k}. Give 1 or more, or 0 for all tokens.")
    if query.seed < 0:
        raise UserError(f"The seed can't be {query.seed}. Give 0 or more.")
    if not all(0 <= id < model.vocabulary_size for id in query.written):
        raise UserError("The text so far is another model's. Start it again.")


@CausalLM.answers(Surprise)
def surprises(model: CausalLM, query: Surprise, _context: Context) -> Surprises:
    """Measures each word's surprise: the bits of its tokens, with the spaces before it."""
    text = model.typed(query.text)
    row = model.row(text)
    check_size(len(row), "tokens", _MOST_SURPRISES)
    ids, first = [*model.start, *row], len(model.start)
    places = range(first, len(ids))
    bits: list[float] = []
    expected: list[int] = []
    for start, group in groupby(places, lambda place: window_start(place, model.context)):
        at = list(group)
        scores = finite(model.scores(ids[start : at[-1]])[-len(at) :]).float().log_softmax(dim=-1)
        bits += (scores[range(len(at)), ids[at[0] : at[-1] + 1]] / -math.log(2)).tolist()
        expected += scores.argmax(dim=-1).tolist()

    texts = [model.added_text(ids[:place], ids[place]) for place in places]
    word_ends = [match.end() for match in _SPACED_WORD.finditer("".join(texts))]
    starts = [0, *accumulate(map(len, texts))]
    words = []
    for _, group in groupby(range(len(row)), lambda at: bisect_right(word_ends, starts[at])):
        at = list(group)
        guess = word = "".join(texts[each] for each in at)
        # The model's own way parts from the word at the first token that it would not have chosen.
        if (miss := next((each for each in at if expected[each] != row[each]), None)) is not None:
            instead = model.added_text(ids[: first + miss], expected[miss])
            guess = f"{''.join(texts[at[0] : miss])}{instead}…"
        words.append(WordSurprise(_shown(word), sum(bits[at[0] : at[-1] + 1]), _shown(guess)))
    return Surprises(words, model.unknown(text))


def _shown(word: str) -> str:
    return show_spaces(word if word in (" ", " …") else word.removeprefix(" "))
