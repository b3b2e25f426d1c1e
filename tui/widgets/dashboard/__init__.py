"""The lines round a run's charts."""
