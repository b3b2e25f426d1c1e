"""Fine-tuning: the three tasks, with a `transformers` model and its own tokenizer."""
