"""Telling a translator of many languages which two are meant."""

import difflib
import re
from contextlib import suppress
from typing import Any

from tx_tui.corpora.errors import UserError

_PAIR = re.compile(r"(\w+)-(\w+)")
_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
_T5_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
_BOKMAL = {"no": "nb"}  # NLLB has only the two written forms of Norwegian


def language_ids(tokenizer: Any) -> dict[str, int]:
    """The token of each language, by the model's own code. Most translators have none."""
    if not hasattr(tokenizer, "src_lang"):
        return {}
    if ids := getattr(tokenizer, "lang_code_to_id", None):
        return dict(ids)
    added = tokenizer.get_added_vocab()
    return {code: id for code, id in added.items() if _NLLB_CODE.fullmatch(code)}


def instructions(config: Any) -> dict[str, str]:
    """What stands before a text to name one of T5's tasks. A translation's key is its pair."""
    tasks = getattr(config, "task_specific_params", None) or {}
    return {
        _T5_TASK.sub(r"\1-\2", name): task["prefix"]
        for name, task in tasks.items()
        if task.get("prefix")
    }


def set_languages(model: Any, tokenizer: Any, pair: str) -> bool:
    """Sets a translator's languages, for stock `generate` too.

    Returns False if it takes no pair.
    """
    if not (match := _PAIR.fullmatch(pair.strip())):
        raise UserError(f"{pair[:80]!r} is not a pair of languages. Write it like de-en.")
    if ids := language_ids(tokenizer):
        tokenizer.src_lang, tokenizer.tgt_lang = (_own_code(code, ids) for code in match.groups())
        settings, target = model.generation_config, ids[tokenizer.tgt_lang]
        # A decoder begins with the last token of a target. In the first mBART that is the language.
        start = tokenizer(text_target="a")["input_ids"][-1]
        if start == target and model.config.model_type != "mbart":
            start = tokenizer.eos_token_id
        settings.decoder_start_token_id = start
        settings.forced_bos_token_id = None if start == target else target
        return True
    known = {key: prefix for key, prefix in instructions(model.config).items() if "-" in key}
    if not known:
        return False
    wanted = "-".join(_language(code).language or "" for code in match.groups())
    if wanted not in known:
        raise UserError(f"This model was not taught {pair}. Choose from {', '.join(known)}.")
    tasks, name = model.config.task_specific_params, f"translation_{wanted.replace('-', '_to_')}"
    model.config.task_specific_params = {name: tasks[name]} | tasks
    return True


def _language(code: str) -> Any:
    """Parses a code, preferring its macrolanguage: Standard Arabic, `arb`, becomes `ar`."""
    from langcodes import Language  # the light client does without it

    with suppress(ValueError):
        return Language.get(code).prefer_macrolanguage()
    return Language.make()


def _own_code(typed: str, codes: dict[str, int]) -> str:
    if exact := [code for code in codes if code.lower() == typed.lower()]:
        return exact[0]
    for wanted in map(_language, [typed, _BOKMAL.get(typed.lower(), typed)]):
        same = [code for code in codes if _language(code).language == wanted.language]
        if wanted.language and same:
            script = wanted.maximize().script
            return next((code for code in same if _language(code).script == script), same[0])
    near = difflib.get_close_matches(typed, codes, n=3, cutoff=0)
    raise UserError(
        f"This model has no language {typed[:40]!r}. Give a code such as de, or one of its own "
        f"{len(codes)}, such as {', '.join(near)}."
    )
