"""From records to splits of token ids."""
