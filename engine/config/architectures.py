"""The models that come with tx-tui."""

from tx_tui.engine.config.specs import ArchitectureSpec

NOTEBOOK_BERT = ArchitectureSpec(
    name="notebook-bert",
    model="tx_tui.engine.models.bert:NotebookBert",
    to_hf="tx_tui.engine.export.hf:megatron_bert",
)
MODERN_BERT = ArchitectureSpec(
    name="modern-bert",
    model="tx_tui.engine.models.bert:ModernBert",
    to_hf="tx_tui.engine.export.hf:modern_bert",
    feed_forward_matrices=3,
)
ENCODER_DECODER = ArchitectureSpec(
    name="encoder-decoder",
    model="tx_tui.engine.models.encoder_decoder:EncoderDecoder",
    to_hf="tx_tui.engine.export.hf:pegasus",
    attentions=3,
    feed_forward_matrices=4,
    untied_tables=3,
    stacks=2.5,
)
