"""Scratch files. They have no name, so that not even a killed process leaves one behind."""

import io
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

from backpass.errors import InputError


def scratch_file(cleanup: ExitStack, write: Callable[[IO[bytes]], object]) -> IO[bytes]:
    """A file that holds what `write` puts in it, until `cleanup` closes."""
    try:
        with ExitStack() as unless_written:
            file = unless_written.enter_context(tempfile.TemporaryFile())
            write(file)
            file.flush()
            cleanup.push(unless_written.pop_all())
    except OSError as error:
        if isinstance(error, FileNotFoundError) and tempfile.tempdir:  # a query's own input is absent
            raise
        raise InputError(
            f"cannot write a scratch file in {tempfile.tempdir or 'any temporary folder'} "
            f"({error.strerror or error}): free some space, or set TMPDIR to a folder with more"
        ) from None
    return file


class View(io.RawIOBase):
    """A reader with its own place in a file that has no name to open it by."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._place = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._place)
        self._place = self._file.seek(offset, whence)
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._place)
        count = self._file.readinto(buffer)  # type: ignore[attr-defined]
        self._place += count
        return count
