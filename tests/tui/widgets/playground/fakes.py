"""A model with made-up answers, for tests of the screen that need to steer what comes back."""

import random
import re
import zlib

from tx_tui.engine.hosting.serving.client import QueryClient
from tx_tui.engine.runs import queries as q

WORDS = ("bene", "ita", "opus", "satis", "non", "id", "verum", "nihil", "quid", "res")
ANY_MODEL = ("Attend", "Neighbors", "Pca", "Describe")
OF_A_RUN = ("DrawExample", "ShowBatch")
MASKED = (*ANY_MODEL, "FillMask", "Surprise", "ContextPca")
TRANSLATING = (*ANY_MODEL, "Translate")


def seeded(*keys):
    return random.Random(zlib.crc32(repr(keys).encode()))


def shares(count, rng):
    raw = [rng.random() ** 4 + 1e-6 for _ in range(count)]
    return [value / sum(raw) for value in raw]


def filled(query, step):
    words = re.findall(r"\[MASK\]|\S+?(?=\[MASK\]|\s|$)", query.text)
    masks, tracked = [], []
    for mask in range(words.count("[MASK]")):
        p = dict(zip(WORDS, shares(len(WORDS), seeded(query.text, mask, step)), strict=True))
        masks.append([q.Candidate(w, p[w]) for w in sorted(p, key=p.get, reverse=True)])
        tracked.append([q.Candidate(word, p.get(word, 0.002)) for word in query.track])
    return q.Filled(words, masks, tracked, unknown(words))


def unknown(words):
    return [q.Unknown(word, ["fero", "ferre"]) for word in words if word.startswith("zz")]


def translated(query, step):
    words = [*query.text.upper().split(), f"v{(step or 0) // 20}"]
    hypotheses = [
        q.Hypothesis(" ".join(kept), -0.1 - rank, [q.Candidate(word, 0.75) for word in kept])
        for rank in range(query.beam)
        for kept in [words + ["more"] * rank]
    ]
    return q.Translated(hypotheses, 61.0 if query.reference else None, unknown(query.text.split()))


def attended(tokens, kinds, layers=2, heads=4, diagonal=(1, 2)):
    """One head of each kind looks one token back; the others look anywhere."""
    maps = []
    for kind in kinds:
        for layer in range(layers):
            for head in range(heads):
                size, rng = len(tokens), seeded(kind, layer, head)
                weights = [
                    [float(column == (row - 1) % size) for column in range(size)]
                    if (layer, head) == diagonal
                    else shares(size, rng)
                    for row in range(size)
                ]
                maps.append(q.AttentionMap(kind, layer, head, tokens, tokens, weights))
    return q.Attended(maps)


def projection(words):
    points = [
        q.Point(word, seeded(word).gauss(0, 1), seeded(word, 1).gauss(0, 1)) for word in words
    ]
    return q.Projection(points, (0.41, 0.22), unknown(words))


def masked_batch(words):
    actions = ("plain", "masked", "plain", "replaced", "kept")
    row = [
        q.BatchToken({"masked": "[MASK]", "replaced": "rex"}.get(action, word), word, action)
        for at, word in enumerate(words)
        for action in [actions[at % len(actions)]]
    ] + [q.BatchToken("[PAD]", "[PAD]", "padding")] * 3
    counts = {"plain": 850, "masked": 120, "replaced": 18, "kept": 12, "padding": 24}
    return q.MaskedBatch((16, 64), [row[:-3], row], counts, [0, 14])


def pair_batch(words):
    row = q.PairRow([*words, "[PAD]"], ["[BOS]", *words, "[PAD]"], [*words, "[EOS]", "[PAD]"])
    return q.PairBatch((16, len(row.source)), (16, len(row.target)), [row, row], [0, 15])


def description(names=("embedding", "blocks", "attention", "head")):
    layers = [
        q.Layer(name, "Linear", at % 3, 1000 * (at + 1), (1, 7, 128), shared=name == "head")
        for at, name in enumerate(names)
    ]
    return q.Description(1_234_567, (1, 7), layers)


class FakeClient(QueryClient):
    """Answers at the next poll, unless `held`. A target with `mt` in its name translates."""

    activity = None

    def __init__(self, target):
        super().__init__(target)
        self.name = target if isinstance(target, str) else target.name
        self.masked = "mt" not in self.name
        self.step = None if isinstance(target, str) else 10
        self.capabilities = MASKED if self.masked else TRANSLATING
        if not isinstance(target, str):
            self.capabilities += OF_A_RUN
        self.asked = []
        self.held = self.closed = False
        self.refusal = None
        self.polls = 0

    def _submit(self, request):
        self.asked.append(request.question)
        self._requests[request.question.slot] = request

    def poll(self):
        self.polls += 1
        if not self.held:
            for request in self._requests.values():
                asked = request.question
                step = self.step if asked.step is None else asked.step
                request.resolve(
                    q.Reply(asked, self.refusal or self.answer(asked.query, step), step)
                )
            super().poll()

    def close(self):
        self.closed = True

    def answer(self, query, step):
        match query:
            case q.Introduce() if self.masked:
                return q.ModelInfo(self.capabilities, "si vales, [MASK] est", "bene", "fero", WORDS)
            case q.Introduce():
                return q.ModelInfo(self.capabilities, "ein hund", "a dog", "hund", WORDS, "cross")
            case q.FillMask():
                return filled(query, step)
            case q.Surprise(text):
                return q.Surprises([q.WordSurprise(w, len(w), "et") for w in text.split()], [])
            case q.Translate():
                return translated(query, step)
            case q.Attend(text):
                kinds = ["encoder"] if self.masked else ["encoder", "decoder", "cross"]
                return attended(text.split()[:24], kinds)
            case q.ScoreHeads():
                return q.ScoredHeads([])
            case q.Neighbors(text, top):
                near = [q.Neighbor(f"{text}{n}", 0.9 - n / 50, 1200 - n) for n in range(top)]
                return q.Neighborhood(near, [0.3, -0.4] * 8, text.split(), unknown(text.split()))
            case q.Pca(words):
                return projection(words)
            case q.ContextPca(word, sentences):
                return projection(sentences or [f"{other} {word} est" for other in WORDS])
            case q.DrawExample(index):
                return q.Example(f"epistula {index} [MASK] venit", "tua")
            case q.ShowBatch():
                return (masked_batch if self.masked else pair_batch)(list(WORDS))
            case q.Describe():
                return description()
