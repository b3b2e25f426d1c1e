"""The run folder: the one interface between an engine and its viewers. No torch."""
