"""A run's settings: their schema, the schedules that they give, and what they cost."""
