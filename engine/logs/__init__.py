"""Metric sources: our runs and other tools' logs. No torch."""
