"""Which alerts stand, and since when. They are decided in the readings' own time, so `run` and `replay` agree."""
