"""Steady or transient: by the exact rule where a window and a tolerance are given, and else by the fitted model."""
