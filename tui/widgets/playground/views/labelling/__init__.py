"""The views of a classifier or a tagger."""
