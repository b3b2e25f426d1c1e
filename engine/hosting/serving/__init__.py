"""Questions on their way to a live or a read-only engine."""
