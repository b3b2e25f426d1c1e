"""Run folders, models, training and queries."""
