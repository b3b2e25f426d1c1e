"""The chat template of a `transformers` tokenizer."""

from typing import Any

from tx_tui.corpora.errors import UserError
from tx_tui.corpora.tokenization.chat.template import PLAIN_TEMPLATE, ChatTemplate, Spans, Turns


class PretrainedTemplate(ChatTemplate):
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def _render(self, turns: Turns, tools: Turns | None, add_generation_prompt: bool) -> str:
        text: str = self._tokenizer.apply_chat_template(
            turns, tools=tools, tokenize=False, add_generation_prompt=add_generation_prompt
        )
        return text

    def _tokens(self, text: str) -> tuple[list[int], Spans]:
        found = self._tokenizer(
            text,
            add_special_tokens=False,
            return_offsets_mapping=self._tokenizer.is_fast,
            verbose=False,
        )
        return found["input_ids"], found.get("offset_mapping", ())

    def _is_special(self, id: int) -> bool:
        token = self._tokenizer.added_tokens_decoder.get(id)
        return token is not None and not token.content.isspace()


def fit_for_chat(tokenizer: Any, generation_config: Any) -> dict[str, str]:
    """Sets up a tokenizer and generation config for chat, in stock `generate` too.

    Returns a line for the summary.
    """
    is_plain = not tokenizer.chat_template
    if not tokenizer.is_fast or (is_plain and tokenizer.eos_token is None):
        raise UserError(
            "This model has no tokenizer.json, or no token to end an answer with. Try another."
        )
    if is_plain:
        has_start = tokenizer.encode("a")[0] == tokenizer.bos_token_id
        tokenizer.chat_template = "{{ bos_token }}" * has_start + PLAIN_TEMPLATE
        # Our GPTs spell out a typed [EOS], but the template writes one too.
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = False
    # These apply to greedy decoding too, and would bar answers that training has just taught.
    generation_config.repetition_penalty, generation_config.no_repeat_ngram_size = 1.0, 0
    if (end := PretrainedTemplate(tokenizer).turn_end) is not None:
        ends = generation_config.eos_token_id
        ends = [ends] if isinstance(ends, int) else list(ends or ())
        if end not in ends:
            generation_config.eos_token_id = [*ends, end]
        if suppressed := generation_config.suppress_tokens:
            generation_config.suppress_tokens = [id for id in suppressed if id != end]
    return {"Template": "a plain one, as the model has none" if is_plain else "the model's own"}
