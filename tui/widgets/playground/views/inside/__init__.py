"""The views of the Attention tab that open the model up."""
