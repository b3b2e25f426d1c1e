"""One view for each question."""
