"""From a solution to uncertainties: covariances, intervals, predictions."""
