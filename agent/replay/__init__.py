"""Replaying recorded readings. `pipeline.run` takes a `request.Request`, and writes its outputs."""
