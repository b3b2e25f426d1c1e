"""What the probes need of a model, behind one interface for each kind."""
