"""Questions about the vectors of words and texts."""
