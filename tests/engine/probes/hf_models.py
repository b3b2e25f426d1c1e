"""Tiny `transformers` models with random weights, and each with its usual kind of tokenizer."""

import json

import sentencepiece
import tokenizers
import torch
import transformers

TEXT = [
    "Rome is the capital of Italy. The bank raised its interest rate. They sat on the river bank.",
    "king queen man woman Rome Paris Italy France red green dog horse boy girl blue two three",
    "translate English to German: A black dog runs through the water. summarize: is capital",
]
ENCODER = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "initializer_range": 0.5,
}


def _save(folder, model_class, config, tokenizer):
    torch.manual_seed(0)
    model_class(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def bert(folder, model_class=transformers.BertForMaskedLM):
    words = sorted({word.strip(".:") for line in TEXT for word in line.split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", "##s", "##ly", *words]
    vocabulary = {token: id for id, token in enumerate(tokens)}
    tokenizer = transformers.BertTokenizer(vocabulary, do_lower_case=False, model_max_length=40)
    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=40, **ENCODER)
    return _save(folder, model_class, config, tokenizer)


def roberta(folder):
    learner = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    learner.train_from_iterator(TEXT, 500, 1, show_progress=False, special_tokens=specials)
    learnt = json.loads(learner.to_str())["model"]
    mask = tokenizers.AddedToken("<mask>", lstrip=True, special=True)
    merges = list(map(tuple, learnt["merges"]))
    tokenizer = transformers.RobertaTokenizer(learnt["vocab"], merges, mask_token=mask)
    config = transformers.RobertaConfig(
        vocab_size=len(tokenizer), max_position_embeddings=42, **ENCODER
    )
    return _save(folder, transformers.RobertaForMaskedLM, config, tokenizer)


def _pieces(folder):
    path = folder / "pieces.model"
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXT),
            model_writer=file,
            model_type="bpe",
            vocab_size=220,
            hard_vocab_limit=False,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            minloglevel=2,
        )
    learnt = sentencepiece.SentencePieceProcessor(str(path))
    return path, [learnt.id_to_piece(id) for id in range(learnt.vocab_size())]


def t5(folder):
    _, pieces = _pieces(folder)
    tokenizer = transformers.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0)
    tasks = {
        "summarization": {"prefix": "summarize: "},
        "translation_en_to_de": {"prefix": "translate English to German: "},
    }
    config = transformers.T5Config(
        vocab_size=len(pieces) + 4,  # as in the real one, the table is larger than the vocabulary
        d_model=16,
        d_kv=8,
        d_ff=16,
        num_layers=2,
        num_heads=2,
        initializer_factor=3.0,
        decoder_start_token_id=0,
        task_specific_params=tasks,
    )
    return _save(folder, transformers.T5ForConditionalGeneration, config, tokenizer)


def marian(folder):
    path, pieces = _pieces(folder)
    (folder / "ids").write_text(json.dumps({piece: id for id, piece in enumerate(pieces)}))
    tokenizer = transformers.MarianTokenizer(str(path), str(path), str(folder / "ids"))
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    config = transformers.MarianConfig(
        vocab_size=len(pieces),
        d_model=16,
        max_position_embeddings=40,
        init_std=0.5,
        pad_token_id=0,
        eos_token_id=1,
        forced_eos_token_id=1,
        decoder_start_token_id=0,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
    )
    return _save(folder, transformers.MarianMTModel, config, tokenizer)


def _multilingual(folder, model_class, config_class, tokenizer, size, **settings):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16, "layerdrop": 0.3}
    config = config_class(
        vocab_size=size,
        d_model=16,
        max_position_embeddings=64,
        init_std=0.5,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
        **settings,
    )
    return _save(folder, model_class, config, tokenizer)


def _fairseq_pieces(folder):
    path, pieces = _pieces(folder)
    return path, ["<s>", "<pad>", "</s>", "<unk>", *pieces[3:]]


def mbart50(folder):
    """Its config has no `decoder_start_token_id`."""
    _, pieces = _fairseq_pieces(folder)
    scored = [(piece, -1.0) for piece in ["<unk>", "<s>", "</s>", *pieces[4:]]]
    tokenizer = transformers.MBart50Tokenizer(scored)
    classes = transformers.MBartForConditionalGeneration, transformers.MBartConfig
    return _multilingual(folder, *classes, tokenizer, len(tokenizer))


def m2m100(folder):
    path, pieces = _fairseq_pieces(folder)
    (folder / "ids").write_text(json.dumps({piece: id for id, piece in enumerate(pieces)}))
    tokenizer = transformers.M2M100Tokenizer(str(folder / "ids"), str(path))
    classes = transformers.M2M100ForConditionalGeneration, transformers.M2M100Config
    return _multilingual(folder, *classes, tokenizer, len(pieces) + 108)


def nllb(folder):
    letters = ["<s>", "<pad>", "</s>", "<unk>", "▁", *sorted(set("".join(TEXT)) - {" "})]
    tokenizer = transformers.NllbTokenizer({piece: id for id, piece in enumerate(letters)}, [])
    classes = transformers.M2M100ForConditionalGeneration, transformers.M2M100Config
    return _multilingual(folder, *classes, tokenizer, len(tokenizer))


def gpt2(folder):
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(TEXT, 400, 1, show_progress=False, special_tokens=["<|endoftext|>"])
    learnt = json.loads(learner.to_str())["model"]
    tokenizer = transformers.GPT2Tokenizer(learnt["vocab"], list(map(tuple, learnt["merges"])))
    shape = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 64, "initializer_range": 0.5}
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), eos_token_id=0, bos_token_id=0, **shape
    )
    return _save(folder, transformers.GPT2LMHeadModel, config, tokenizer)


CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<{{ m.role }}>{{ m.content }}<done>\n{% endfor %}"
    "{{ '<assistant>' if add_generation_prompt }}"
)


def chat_tokenizer(template=CHAT_TEMPLATE, marks=("<system>", "<user>", "<assistant>", "<done>")):
    """It puts <s> before a plain text, and its token for a text's end is not that of a turn's."""
    learner = tokenizers.ByteLevelBPETokenizer()
    specials = list(dict.fromkeys(["<s>", "</s>", *marks]))
    learner.train_from_iterator(TEXT, 300, 1, show_progress=False, special_tokens=specials)
    backend = tokenizers.Tokenizer.from_str(learner.to_str())
    backend.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def chat_model(folder, kind="llama", **changes):
    tokenizer = chat_tokenizer()
    sizes = ENCODER | {"hidden_size": 32, "num_key_value_heads": 1, "head_dim": 16}
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    settings = sizes | ids | {"max_position_embeddings": 5000, "initializer_range": 0.2} | changes
    config = transformers.AutoConfig.for_model(kind, **settings)
    return _save(folder, transformers.AutoModelForCausalLM.from_config, config, tokenizer)
