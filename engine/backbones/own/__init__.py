"""Our own models: how they are built, questioned and exported."""
