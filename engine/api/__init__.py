"""The calls behind `from tx_tui.engine import train, load`, and behind the command line."""
