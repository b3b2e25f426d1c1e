"""Running text as a stream of words with their places, before any vocabulary."""
