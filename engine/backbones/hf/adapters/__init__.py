"""Adapters for `transformers` models."""
