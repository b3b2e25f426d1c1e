"""Runs of somebody's own script: a command under `tx-tui run`, or a loop that calls `watch`."""
