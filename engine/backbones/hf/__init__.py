"""Models of `transformers`: how they are fetched, stored, trained and questioned."""
