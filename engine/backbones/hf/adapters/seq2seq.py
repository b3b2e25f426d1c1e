"""A `transformers` encoder-decoder, as the probes need it."""

import re
from collections.abc import Sequence
from typing import Any

from tx_tui.corpora.tokenization.tokenizer import Word
from tx_tui.engine.backbones.hf.adapters.base import Pretrained
from tx_tui.engine.backbones.hf.languages import instructions
from tx_tui.engine.backbones.quiet import quietly
from tx_tui.engine.models.decoding import LENGTH_PENALTY, Decoded, length_limit
from tx_tui.engine.probes.adapters.base import AttentionWeights, ForwardPass, Seq2Seq, finite

_USUAL_LENGTH = 100  # many were trained on single sentences, and skip parts of a longer text
_BATCH_TOKENS = 1024  # source tokens times the beam

_INSTRUCTION = re.compile(r"(?i)translate \w+ to \w+: ?")


def decoder_prompt(model: Any) -> list[int]:
    """What the decoder is given before it chooses: its start, and often the target's language."""
    settings = model.generation_config
    starts = [
        settings.decoder_start_token_id,
        getattr(model.config, "decoder_start_token_id", None),
        settings.bos_token_id,
        settings.pad_token_id,
    ]
    start = next((id for id in starts if id is not None), 0)
    return [id for id in (start, settings.forced_bos_token_id) if id is not None]


class PretrainedSeq2Seq(Pretrained, Seq2Seq):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.usual_length = min(self.context, _USUAL_LENGTH)
        self.unk = tokenizer.unk_token_id or 0
        self.decoder_prompt = decoder_prompt(model)
        prefixes = instructions(model.config).values()
        self.instructions = sorted(prefixes, key=lambda prefix: not _INSTRUCTION.match(prefix))

    def instruction(self, text: str) -> tuple[str, str]:
        """Splits T5's instruction from the text, or supplies one.

        Without it, T5 repeats its input.
        """
        if not self.instructions:
            return "", text
        head, colon, rest = text.partition(":")
        if colon and (f"{head}: " in self.instructions or _INSTRUCTION.fullmatch(f"{head}:")):
            return f"{head}: ", rest.strip()
        return self.instructions[0], text

    def words(self, text: str) -> list[Word]:
        return self.lexicon.spell(text)

    def encode(self, text: str) -> list[int]:
        return self.lexicon.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._tokenizer.decode(ids, skip_special_tokens=True).split())

    def search(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        size = max(1, _BATCH_TOKENS // (beam * (max(map(len, rows), default=0) + 1)))
        parts = (rows[start : start + size] for start in range(0, len(rows), size))
        return [found for part in parts for found in self._generate(part, beam)]

    def read(self, row: Sequence[int], written: Decoded) -> ForwardPass:
        (start, *forced), inputs = self.decoder_prompt, self._inputs([row])
        target = forced + written.ids + self._ends()[:1] * written.finished
        decoder_input = [start, *target[:-1]]
        output = self._model(
            **inputs, decoder_input_ids=self.padded([decoder_input], 0), output_attentions=True
        )
        weights: AttentionWeights = {
            "encoder": list(output.encoder_attentions),
            "decoder": list(output.decoder_attentions),
            "cross": list(output.cross_attentions),
        }
        return ForwardPass(inputs["input_ids"][0].tolist(), decoder_input, target, weights)

    def _ends(self) -> list[int]:
        ends = self._model.generation_config.eos_token_id
        return ends if isinstance(ends, list) else [ends]

    def _generate(self, rows: Sequence[Sequence[int]], beam: int) -> list[list[Decoded]]:
        limits = [length_limit(len(row), self.context) for row in rows]
        inputs, given = self._inputs(rows), len(self.decoder_prompt)
        with quietly():
            sequences = self._model.generate(
                **inputs,
                decoder_input_ids=self.padded([self.decoder_prompt] * len(rows), 0),
                decoder_start_token_id=self.decoder_prompt[0],
                do_sample=False,
                num_beams=beam,
                num_return_sequences=beam,
                length_penalty=LENGTH_PENALTY,
                max_new_tokens=max(limits),
                forced_eos_token_id=None,
                return_dict_in_generate=False,
            )
        found = []
        for index, own in enumerate(sequences.split(beam)):
            # `generate` reports scores as its settings have bent them; these are the model's.
            source = {name: tensor[index].expand(beam, -1) for name, tensor in inputs.items()}
            logits = self._model(**source, decoder_input_ids=own[:, :-1].contiguous()).logits
            log_probs = finite(logits).log_softmax(dim=2).gather(2, own[:, 1:, None])[:, :, 0]
            chosen = own[:, given : given + limits[index]]
            rated = map(self._decoded, chosen.tolist(), log_probs[:, given - 1 :].tolist())
            found.append(sorted(rated, key=lambda decoded: -decoded.score))
        return found

    def _decoded(self, ids: list[int], log_probs: list[float]) -> Decoded:
        end = next((at for at, id in enumerate(ids) if id in self._ends()), None)
        log_probs = log_probs[: len(ids) if end is None else end + 1]
        score = sum(log_probs) / len(log_probs) ** LENGTH_PENALTY
        return Decoded(ids[:end], log_probs, score, end is not None)
