"""The checks on a window, one a file. Each gives a statistic, and a verdict of its own."""
