"""The one error that the command line shows without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""


@contextmanager
def as_user_error(subject: str = "") -> Iterator[None]:
    """For code whose ValueError already names a cause and a cure. `subject`, such as an option, is put before it."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{subject}: {error}" if subject else str(error)) from None
