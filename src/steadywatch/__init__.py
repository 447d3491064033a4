"""Steady, transient or outlier, for every sensor sample. The library is `steadywatch.detectors`."""

__version__ = "0.3.0.dev2"
