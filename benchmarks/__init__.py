"""Measurements against baselines. `python -m benchmarks` runs those of speed."""
