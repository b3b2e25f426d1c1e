"""The words, trigrams and passages of a corpus, as evidence beside a model. No torch."""
