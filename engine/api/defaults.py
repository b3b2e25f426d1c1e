"""Defaults that the Python API and the command line share."""

BEAM = 5
FLAGS = 100
MASK_CANDIDATES = 5
NEIGHBORS = 10
TEMPERATURE = 0.8
WRITTEN_TOKENS = 200
PASSAGES = 20
