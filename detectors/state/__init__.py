"""A tag's state, in memory and stored. Everything that is stored anywhere carries this one format number."""

FORMAT = 3


class UnusableState(ValueError):
    """The saved state can't be gone on from."""


class DamagedState(UnusableState):
    """The bytes are not what any version wrote."""


class NewerState(UnusableState):
    """A later version wrote the state."""


class OptionsChanged(UnusableState):
    """The state was saved under options that make it another signal's."""
