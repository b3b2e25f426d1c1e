"""The panels of the start screen."""
