"""The random processes that the verdict is fitted on, and the fit itself: `make fit`.

No recording goes in. Where the verdict is wrong on one, add the kind of process that is missing here.
"""
