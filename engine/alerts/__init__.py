"""Telling the user that a run has finished, failed, diverged or stalled."""
