"""The playground's questions, put to a model."""
