"""Looking inside a model, ours or a pretrained one, and switching its heads off."""
