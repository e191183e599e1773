"""From a preset and data to a `Fit`: pose the objective, minimise it, and sum up."""
