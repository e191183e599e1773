"""Models: values and Jacobians, for a batch of parameter vectors at once."""
