"""Validating and saving: between steps, or beside them on a GPU."""
