"""Which way a score is better, and how scores are written on the screen and the command line."""

import math
import re
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from tx_tui.engine.config.metric_words import words

Direction = Literal["min", "max"]

TITLES = {
    "val/exact": "Exact",
    "val/bleu": "BLEU",
    "val/chrf": "chrF",
    "val/top1": "Top-1",
    "val/top5": "Top-5",
    "val/accuracy": "Accuracy",
    "val/f1": "F1",
}
SHARES = ("val/exact", "val/top1", "val/top5", "val/accuracy", "val/f1")
"""The scores that are shares of 1. The other titled scores are out of 100."""
# Each sentence is for the metrics whose names end in these words.
_MEANINGS = {
    r"loss": "Loss is how surprised the model is by the right answer: lower is better.",
    r"ppl|perplexity": "Perplexity is among how many equally likely tokens the model seems to "
    "be guessing: lower is better.",
    r"top ?1": "Top-1 is how often the model's first guess is right.",
    r"top ?5": "Top-5 is how often the right answer is among its first five guesses.",
    r"exact( match)?": "Exact is the share of answers that are right from start to end.",
    r"(sacre)?bleu": "BLEU counts the words and phrases that a translation shares with a "
    "person's, from 0 (none) to 100 (all).",
    r"chrf": "chrF counts the runs of letters that a translation shares with a person's, from 0 "
    "(none) to 100 (all).",
    r"acc(uracy)?": "Accuracy is the share of the model's labels that are right.",
    r"f1": "F1 is high only if the model finds most cases of a label and seldom gives it wrongly.",
}

# Each matches one whole word of a name. Digits may follow it, as in `bleu4` and `map50`.
_LOWER = re.compile(
    r"(loss|nll|ppl|perplexity|xent|crossentropy|cost|bpc|bpb|bpd|err|errors?|[wcdet]er|ece"
    r"|brier|n?r?msl?e|mae|s?mape|fid(\d+k)?|kid|fvd|fad|lpips|mcd|epe|chamfer|hausdorff|hd95"
    r"|levenshtein|fpr)\d*"
)
_HIGHER = re.compile(
    r"(acc|accuracy|accuracies|exact|em|f1|fbeta|fscore|fmeasure|precision|recall|sensitivity"
    r"|specificity|auc|auroc|auprc|m?ap|m?iou|dice|jaccard|mcc|matthews|pearsonr?|spearmanr?|kappa"
    r"|r2|(sacre|sp)?bleu|chrf|rouge\w*|meteor|cider|comet|bleurt|bertscore|ndcg|mrr|hits|las|uas"
    r"|psnr|ssim|pesq|stoi|(si)?sdr|reward|rew|success|winrate|top\d|pass\d)\d*"
)
# Names of several words, each with one word that is better in the same way.
_PHRASES = {
    r"cross entropy|neg\w* log likelihood|edit distance|frechet inception distance": "nll",
    r"(top|pass|pass at) \d+|r squared|win rate|(inception|clip) score": "acc",
    r"(episod\w+|mean|avg|average) returns?|log likelihood": "reward",
}
_AFTER_A_WORD = re.compile(
    r"(?<=\d)(?=[A-Z][a-z])|(?<=[a-z]{3})(?=[A-Z]{2})"
)  # F1Score, BinaryAUROC
# With one of these, a name is about a score and is not the score: `acc_std`, `neg_log_loss`.
_NOT_THE_SCORE = {"std", "stderr", "stdev", "var", "variance", "ci", "gap", "drop", "diff", "delta"}
_NOT_THE_SCORE |= {"neg", "negative", "count", "num", "time", "runtime", "steps", "grad", "mixed"}
_NOT_THE_SCORE |= {"scale", "scaler", "weight", "coef", "threshold", "thresh", "size"}
_NOT_THE_SCORE |= {"saving", "savings", "reduction", "improvement", "gain", "change"}


@lru_cache(maxsize=1 << 16)
def direction_of(metric: str) -> Direction | None:
    """Whether a metric of this name is best at its lowest or its highest. None if unknown."""
    text = " ".join(words(_AFTER_A_WORD.sub(" ", metric)))
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b({phrase})\b", word, text)
    parts = text.split()
    if not _NOT_THE_SCORE.isdisjoint(parts):
        return None
    lower = [at for at, word in enumerate(parts) if _LOWER.fullmatch(word)]
    higher = [at for at, word in enumerate(parts) if _HIGHER.fullmatch(word)]
    if not lower or not higher:
        return "min" if lower else "max" if higher else None
    # `top1_error`, `dice_loss` and `loss_iou` fall. `error_f1` could be either.
    return "min" if lower[-1] > higher[-1] or "loss" in parts else None


class Score(NamedTuple):
    """A metric, and which end of its range is the best. Without a direction nothing is best."""

    metric: str
    direction: Direction | None

    @classmethod
    def parse(cls, text: str) -> "Score":
        """Reads `min:METRIC` or `max:METRIC`. A plain `METRIC` gets the direction of its name."""
        prefix, _, metric = (part.strip() for part in text.partition(":"))
        if metric and prefix.lower() in ("min", "max"):
            return cls(metric, "min" if prefix.lower() == "min" else "max")
        return cls(text.strip(), direction_of(text))

    def merit(self, value: float) -> float:
        """Turns a value into one where higher is better and NaN is worst.

        Without a direction it is 0.
        """
        if not self.direction:
            return 0.0
        return -math.inf if math.isnan(value) else value if self.direction == "max" else -value


def deciding(metric: str, logged: Container[str]) -> str:
    """Returns what picks a run's best checkpoint: its task's `metric` if logged, or the loss."""
    return metric if metric in logged else "val/loss"


def score_phrase(metric: str, value: float) -> str:
    """Writes a score with its name, as in `top-1 31.4%` for `val/top1` or `top1`."""
    name = metric.removeprefix("val/")
    if (metric := f"val/{name}") in SHARES and not value > 1:  # a script may log percentages
        title = TITLES[metric]
        return f"{title if title.isupper() else title.lower()} {value:.1%}"
    return f"{TITLES[metric]} {value:.1f}" if metric in TITLES else f"{name} {value:.3f}"


def explanations(metrics: Iterable[str]) -> list[str]:
    """Returns one plain sentence for each well-known score among `metrics`."""
    names = (" ".join(words(metric)) for metric in metrics)
    found = (
        sentence
        for name in names
        for ending, sentence in _MEANINGS.items()
        if re.search(rf"\b({ending})$", name)
    )
    return list(dict.fromkeys(found))
