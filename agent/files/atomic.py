"""Files that are written whole or not at all, and never over an input."""

import mmap
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path

from steadywatch.agent.errors import UserError

STANDARD_OUTPUT = Path("/dev/stdout")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse outputs that can't be written, or that would replace an input or each other. Call it before long work."""
    sources, seen = list(inputs), set()
    for output in outputs:
        if output.is_dir():
            raise UserError(f"{output} is a folder: name a file to write")
        if not _is_stream(output):
            if not output.resolve().parent.is_dir():
                raise UserError(f"can't write {output}: there is no folder {output.parent}. Create it first")
            if output.exists() and any(_is_same(output, source) for source in sources):
                raise _also_an_input(output)
            if output.resolve() in seen:
                raise UserError(f"{output} is named for two outputs: give each its own file")
        seen.add(output.resolve())


def check_piped(outputs: Iterable[Path], copies: Sequence[Path]) -> None:
    """A pipe doesn't say which file it comes from, so an output that holds what it brought is refused."""
    for output, copy in product(filter(os.path.isfile, outputs), copies):
        with suppress(OSError, ValueError), _mapped(output) as whole, _mapped(copy) as part:  # none, or empty
            if not _is_stream(output) and whole.find(part) >= 0:
                raise _also_an_input(output)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _is_same(output: Path, source: Path) -> bool:
    try:
        return os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat())
    except (OSError, ValueError, AttributeError):  # no such file, or no standard input
        return False


def _also_an_input(output: Path) -> UserError:
    return UserError(f"{output} is also an input, and would be overwritten: choose another name")


@contextmanager
def atomic(output: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a temporary path to write to. It replaces `output` if the block ends well, and is removed otherwise."""
    with atomic_all([output], inputs) as drafts:
        yield drafts[output]


@contextmanager
def atomic_all(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> Iterator[dict[Path, Path]]:
    """`atomic` for several files: none is replaced until all are written."""
    targets = list(outputs)
    check_outputs(targets, inputs)
    drafts: dict[Path, Path] = {}
    with ExitStack() as cleanup:
        for output in targets:
            with _explained([output]):
                drafts[output] = _new_draft(output)
            cleanup.callback(drafts[output].unlink, missing_ok=True)
        with _explained(targets):
            yield drafts
            for draft in drafts.values():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
        for output, draft in drafts.items():
            with _explained([output]):
                _publish(draft, output)


@contextmanager
def _explained(outputs: list[Path]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if not outputs:
            raise
        raise UserError(
            f"can't write {', '.join(map(str, outputs))}: {error.strerror or error}. "
            "Check the free space and the permissions, and that no other program has the file open"
        ) from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    return path.exists() and (not path.is_file() or (path.parts[1:2] == ("dev",) and path.parts[2:3] != ("shm",)))


def _new_draft(output: Path) -> Path:
    # Beside the target, as a rename is atomic only within one file system.
    folder = Path(tempfile.gettempdir()) if _is_stream(output) else output.resolve().parent
    draft = folder / f".steadywatch-{secrets.token_hex(6)}.part"
    draft.touch(exist_ok=False)
    if output.is_file() and not _is_stream(output):
        shutil.copymode(output, draft)
    return draft


def _publish(draft: Path, output: Path) -> None:
    if _is_stream(output):
        # Opened anew, a redirected standard output would have a position of its own, and be written over.
        stream = 1 if output == STANDARD_OUTPUT else output
        with draft.open("rb") as source, open(stream, "ab", closefd=stream != 1) as target:
            shutil.copyfileobj(source, target)
    else:
        draft.replace(output.resolve())
