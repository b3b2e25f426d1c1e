"""A grid of runs that is started, stopped and resumed as a whole."""
