"""A simulated biogas reforming plant, with the true state of every sample."""
