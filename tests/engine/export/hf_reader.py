"""A script that knows only `transformers`: what it makes of each exported folder, as JSON."""

import json
import sys

import torch
import transformers


@torch.no_grad()
def read(folder, texts, words, questions, limits, masked):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    auto = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForSeq2SeqLM
    model, loading = auto.from_pretrained(folder, output_loading_info=True)
    inputs = tokenizer(questions, padding=True, return_tensors="pt")
    report = {
        "complaints": [str(each) for found in loading.values() for each in found],
        "ids": tokenizer(texts).input_ids,
        "word_ids": tokenizer(words, is_split_into_words=True).input_ids,
        "input_ids": inputs.input_ids.tolist(),
    }
    if masked:
        report["logits"] = model(**inputs).logits.tolist()
        fill_mask = transformers.pipeline("fill-mask", folder, device="cpu")
        report["answers"] = fill_mask(questions, top_k=len(tokenizer))
    else:
        greedy = model.generate(**inputs, num_beams=1, max_length=50)
        report["target_ids"] = greedy.tolist()
        report["logits"] = model(**inputs, decoder_input_ids=greedy).logits.tolist()
        cut = [row[: 1 + limit] for row, limit in zip(greedy, limits, strict=True)]
        report["answers"] = [tokenizer.decode(row, skip_special_tokens=True) for row in cut]
        searched = model.generate(**inputs, max_length=50)
        report["searched"] = tokenizer.batch_decode(searched, skip_special_tokens=True)
    return report


def read_all(jobs):
    return {name: read(**job) for name, job in jobs.items()}


if __name__ == "__main__":
    sys.modules["tx_tui"] = None  # importing it would now fail
    json.dump(read_all(json.load(sys.stdin)), sys.stdout)
