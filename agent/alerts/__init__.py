"""The running agent's alerts: those about the plant, which `detectors/alerts` decides, and those about itself."""
