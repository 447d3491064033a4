"""Writes the alert rules and dashboards: `python -m deploy.generate`."""
