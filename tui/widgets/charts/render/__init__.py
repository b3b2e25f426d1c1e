"""From series to a grid of characters."""
