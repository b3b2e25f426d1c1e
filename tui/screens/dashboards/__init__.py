"""The screens of one run: a task's, with its tour, or a script's."""
