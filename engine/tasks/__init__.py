"""A folder for each task: its spec and recipes, batches, loss, scores and examples."""
