"""The agent and replay on a Ray cluster. Ray places and restarts; the state folder and its lock do the rest."""
