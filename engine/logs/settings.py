"""The settings that other tools save beside their logs, by dotted key."""

import ast
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tx_tui.corpora.common.printable import printable
from tx_tui.corpora.errors import UserError
from tx_tui.engine.privacy.stand_ins import stand_in

# Later files win: Lightning's, Hydra's, the Trainer's and Ultralytics' among them.
FILES = (
    *(".hydra/config.yaml", "config.json", "config.yaml", "params.json", "args.json"),
    *("args.yaml", "hparams.json", "hparams.yaml"),
)
MAX_SETTINGS = 1000
_MAX_BYTES = 1_000_000
_MAX_DEPTH = 8
_MAX_ITEMS = 20
_MAX_COMPARED_ITEMS = 1000


def read_settings(folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for path in (folder / name for name in FILES):
        try:
            if path.is_file():
                settings |= flatten(_parse(path))
        except (OSError, ValueError, RecursionError) as error:
            cause = str(getattr(error, "strerror", error)).partition("\n")[0]
            raise UserError(f"The settings in {path.name} are left out: {cause}.") from None
    return settings


def _parse(path: Path) -> Any:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError("it is larger than 1 MB")
    text = path.read_text(encoding="utf-8-sig")
    return json.loads(text) if path.suffix == ".json" else parse_yaml(text)


def parse_yaml(text: str) -> Any:
    """Reads YAML.

    Of a pickled object, such as Lightning's `Namespace`, it gives only the fields.
    """
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    def plain(loader: Loader, tag: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return loader.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            return loader.construct_sequence(node, deep=True)
        return node.value or tag.rpartition(":")[2]

    Loader.add_multi_constructor("", plain)
    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(getattr(error, "problem", None) or "it is not YAML") from None


def flatten(values: Any) -> dict[str, Any]:
    """Flattens settings to dotted keys, within limits, as YAML's aliases can nest without end."""
    found = islice(_walk(values, ()), 10 * MAX_SETTINGS) if isinstance(values, Mapping) else ()
    leaves = ((key, value) for key, value in found if not isinstance(value, Mapping))
    return {key: _plain(value) for key, value in islice(leaves, MAX_SETTINGS)}


def _walk(values: Mapping[Any, Any], above: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        keys = (*above, printable(str(key)))
        if isinstance(value, list | tuple) and any(
            isinstance(item, Mapping) for item in value[:_MAX_ITEMS]
        ):
            value = dict(enumerate(value[:MAX_SETTINGS]))
        yield ".".join(keys), value
        if isinstance(value, Mapping) and len(keys) < _MAX_DEPTH:
            yield from _walk(value, keys)


def _plain(value: Any, depth: int = 2) -> Any:
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, list | tuple | set | Mapping):
        if not depth:
            return "…"
        items = value.items() if isinstance(value, Mapping) else value
        kept = [_plain(item, depth - 1) for item in islice(items, _MAX_ITEMS)]
        if len(value) > _MAX_ITEMS:  # long lists that differ only later must still differ
            rest = islice(items, _MAX_ITEMS, _MAX_COMPARED_ITEMS if depth > 1 else _MAX_ITEMS)
            kept.append(stand_in([len(value), *(_plain(item, 0) for item in rest)]))
        return kept
    return printable(str(value))


def from_text(text: str) -> Any:
    """Reads back a value as Python prints it, which is how MLflow keeps every setting."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return text
