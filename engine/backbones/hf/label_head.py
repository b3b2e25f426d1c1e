"""The head with which one of BERT's kin labels a text, or each of its tokens."""

import copy
from pathlib import Path
from typing import Any

import msgspec
import torch
import transformers
from torch import nn

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.summary import Summary
from tx_tui.engine.backbones.quiet import quietly
from tx_tui.engine.models.random_state import seeded

CLASSIFIER: Any = transformers.AutoModelForSequenceClassification
TAGGER: Any = transformers.AutoModelForTokenClassification
_BY_SUFFIX = {"ForSequenceClassification": CLASSIFIER, "ForTokenClassification": TAGGER}
HEAD_FILE = "labels.json"


class StoredHead(msgspec.Struct):
    """What an adapter's folder says of its head, which `peft`'s own files leave out."""

    labels: list[str]
    tags_words: bool


def stored_head(folder: Path) -> StoredHead | None:
    path = folder / HEAD_FILE
    return msgspec.json.decode(path.read_bytes(), type=StoredHead) if path.is_file() else None


def auto_class(config: Any) -> Any:
    """Returns the class that loads the model's head for labels. None if it was saved without."""
    name = "".join((config.architectures or [])[:1])
    return next((auto for suffix, auto in _BY_SUFFIX.items() if name.endswith(suffix)), None)


def labels_of(config: Any) -> list[str]:
    return [str(config.id2label[index]) for index in range(config.num_labels)]


@torch.no_grad()
def with_head(model: Any, data: Summary | StoredHead, seed: int) -> Any:
    """Returns the model with a head for the data's labels. Those it knew keep their weights."""
    config, auto = copy.deepcopy(model.config), TAGGER if data.tags_words else CLASSIFIER
    if type(config) not in auto._model_mapping:
        raise UserError(f"transformers has no such head for a {config.model_type}. Try a BERT.")
    config.id2label = dict(enumerate(data.labels))
    config.label2id = {label: index for index, label in enumerate(data.labels)}
    config.problem_type = None
    with quietly(), seeded(seed):
        new = auto.from_config(
            config, dtype=model.dtype, attn_implementation="eager", trust_remote_code=False
        )
    new.config.architectures = [type(new).__name__]
    last, weights = _last_layer(new), model.state_dict()
    shared = {
        name: weights[name]
        for name, weight in new.named_parameters()
        if name in weights and all(weight is not own for own in last.parameters())
    }
    new.load_state_dict(shared, strict=False)
    if auto_class(model.config) is auto:
        for row, label in enumerate(labels_of(model.config)):
            if label in config.label2id:
                for own, known in zip(
                    last.parameters(), _last_layer(model).parameters(), strict=True
                ):
                    own[config.label2id[label]] = known[row]
    return new.eval()


def _last_layer(model: Any) -> nn.Linear:
    heads = (part for part in model.children() if part is not model.base_model)
    return [layer for head in heads for layer in head.modules() if isinstance(layer, nn.Linear)][-1]
