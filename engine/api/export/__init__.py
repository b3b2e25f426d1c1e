"""A run as a folder that stock `transformers` loads, and its embeddings for other tools."""
