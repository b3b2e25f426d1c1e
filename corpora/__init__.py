"""Text in, token ids out: catalog, downloads, readers and tokenizers. No torch."""
