"""The masked language model: guess hidden words."""
