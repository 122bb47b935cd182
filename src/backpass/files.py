"""Writing a file so that it is either whole or as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DRAFTS = ".backpass-*.part"


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a pipe or a device, which is written to and never replaced."""
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` once the block ends without an error."""
    if is_stream(path):
        with Path(path).open("wb") as stream:
            yield stream
        return
    final = Path(os.path.realpath(path))
    if final.exists():
        Path(path).open("ab").close()  # a rename would not ask whether the file is write-protected
    draft = final.with_name(DRAFTS.replace("*", os.urandom(6).hex()))
    try:
        with draft.open("xb") as stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
