"""What tells a script's model from another, so that runs of two are never taken for seeds."""

import hashlib
import re
from contextlib import suppress
from typing import Any


def model_settings(model: Any) -> dict[str, Any]:
    """Returns a model's layout, its pretrained origin and its adapters, by dotted key."""
    if model is None:
        return {}
    found: dict[str, Any] = {}
    with suppress(Exception):  # a user's class may raise anything, and the script comes first
        trained = [name for name, weight in model.named_parameters() if weight.requires_grad]
        layout = re.sub(r"0x[0-9a-f]+", "", f"{model} {trained}")  # without addresses
        found["model.layout"] = int(hashlib.sha256(layout.encode()).hexdigest(), 16) % 10**6
    with suppress(Exception):
        names = (vars(part).get("name_or_path") for part in model.modules())
        if name := next(filter(None, names), None):
            found["model.name"] = str(name)
    with suppress(Exception):
        adapters = (getattr(part, "peft_config", None) for part in model.modules())
        for adapter, config in next(filter(None, adapters), {}).items():
            prefix = "adapter" if adapter == "default" else f"adapter.{adapter}"
            for key, value in config.to_dict().items():
                if value and key != "runtime_config":
                    plain = sorted(value) if isinstance(value, set) else value
                    found[f"{prefix}.{key}"] = getattr(plain, "value", plain)  # of an enum
    return found
