"""Alerts as messages to people, and a heartbeat for a service that notices a dead agent."""
