"""Commands and questions on their way to a live engine."""
