"""Reads what a training script prints, by the shapes of its lines."""
