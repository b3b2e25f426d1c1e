"""What a run never stores, and what may leave the machine in a report, a pack or a model card."""
