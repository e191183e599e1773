"""What is minimised: a sum of terms, and the likelihoods of the data."""
