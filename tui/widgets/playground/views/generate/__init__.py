"""The views of a model that writes."""
