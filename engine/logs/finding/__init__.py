"""Finding the logs that a user names, and the reader for each."""
