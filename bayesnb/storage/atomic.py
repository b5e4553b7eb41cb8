"""Writing a file so that it is either whole or as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bayesnb.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once the block ends without an error."""
    given = Path(path).expanduser()
    try:
        if given.exists() and not given.is_file():
            # A pipe or a device has no earlier content to keep, and must not be renamed over.
            with given.open("wb") as stream:
                yield stream
        else:
            yield from _by_way_of_a_draft(given.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another path, or make room.") from error


def _by_way_of_a_draft(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".bayesnb-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
