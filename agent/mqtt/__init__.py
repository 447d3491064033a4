"""Connections to an MQTT broker, for the source and the sinks alike."""
