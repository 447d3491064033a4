"""What happened: each unit's events, each sensor's faults, and the answers that follow from them."""
