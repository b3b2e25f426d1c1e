"""The models that come with tx-tui."""

from tx_tui.engine.config.specs import ArchitectureSpec, PretrainedSpec

NOTEBOOK_BERT = ArchitectureSpec(
    name="notebook-bert",
    model="tx_tui.engine.models.bert:NotebookBert",
    to_hf="tx_tui.engine.backbones.own.to_hf:megatron_bert",
)
MODERN_BERT = ArchitectureSpec(
    name="modern-bert",
    model="tx_tui.engine.models.bert:ModernBert",
    to_hf="tx_tui.engine.backbones.own.to_hf:modern_bert",
    feed_forward_matrices=3,
)
ENCODER_DECODER = ArchitectureSpec(
    name="encoder-decoder",
    model="tx_tui.engine.models.encoder_decoder:EncoderDecoder",
    to_hf="tx_tui.engine.backbones.own.to_hf:pegasus",
    attentions=3,
    feed_forward_matrices=4,
    untied_tables=3,
    stacks=2.5,
)

PRETRAINED_MASKED_LM = PretrainedSpec(
    name="pretrained-masked-lm",
    model="transformers:AutoModelForMaskedLM",
    lr=5e-5,
    batch_size=8,
    validation_size=500,
    context=64,
)
PRETRAINED_CAUSAL_LM = PretrainedSpec(
    name="pretrained-causal-lm",
    model="transformers:AutoModelForCausalLM",
    lr=5e-5,
    batch_size=4,
    validation_size=4096,
    context=128,
)
PRETRAINED_SEQ2SEQ = PretrainedSpec(
    name="pretrained-encoder-decoder",
    model="transformers:AutoModelForSeq2SeqLM",
    lr=1e-4,  # between the 3e-4 that is usual for T5 and the 3e-5 of BART's kin
    batch_size=16,
    validation_size=100,
    attentions=3,
    feed_forward_matrices=4,
    untied_tables=3,
    stacks=2.5,
)
