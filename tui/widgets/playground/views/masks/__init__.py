"""The views in which an editor works on a damaged text."""
