"""The GPT: guess the next token of running text."""
