"""Put a BERT to work: a label for a text, or for each of its words."""
