"""Sequence to sequence: the copy task and translation."""
