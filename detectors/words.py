"""Names as people read them."""

from collections.abc import Sequence


def some(names: Sequence[str], most: int = 4) -> str:
    """
    >>> some("abcd"), some("abcde")
    ('a, b, c, d', 'a, b, c and 2 more')
    """
    more = len(names) - most + 1
    return ", ".join(names) if more < 2 else f"{', '.join(names[: most - 1])} and {more:,} more"
