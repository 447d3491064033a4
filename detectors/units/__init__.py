"""Units: named groups of tags, their live state and their periods."""
