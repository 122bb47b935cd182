"""Machine code on disk, so that only the first run on a machine compiles.

An entry is named by a hash of all that went into it and holds a checksum, so a stale or damaged one is never
run. Where nothing can be written, every process compiles for itself. Old entries make way for new ones.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import llvmlite
from platformdirs import user_cache_path

from backpass.files import replacing

CHECKSUM_BYTES = 32
NAME_DIGITS = 32
MAX_ENTRIES = 1000  # several installed versions may share the folder, and each uses up to about 150
LONGEST_WAIT = 60  # seconds, for another process that is compiling the same entry


@cache
def _sources() -> bytes:
    digest, package = hashlib.sha256(llvmlite.__version__.encode()), Path(__file__).parents[1]
    for path in sorted([*package.glob("engine/**/*.py"), *package.glob("maths/*.py")]):
        digest.update(path.read_bytes())
    return digest.digest()


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:CHECKSUM_BYTES] == _checksum(path, entry[CHECKSUM_BYTES:]):
            return entry[CHECKSUM_BYTES:]
    return None


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _prune(folder: Path) -> None:
    """The user may have chosen a folder that holds other files, so only proven entries are removed."""
    entries = list(folder.glob("[0-9a-f]" * NAME_DIGITS))
    if len(entries) > MAX_ENTRIES:
        for path in sorted(entries, key=os.path.getmtime)[:-MAX_ENTRIES]:
            if _read(path):
                path.unlink()


def cached(description: str, build: Callable[[], bytes]) -> bytes:
    """The code that `build` makes. The description covers all that it depends on besides the sources."""
    folder = Path(os.environ.get("BACKPASS_CACHE_DIR") or user_cache_path("backpass"))
    path = folder / hashlib.sha256(_sources() + description.encode()).hexdigest()[:NAME_DIGITS]
    if code := _read(path):
        return code
    from filelock import FileLock

    with ExitStack() as held:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / "lock", timeout=LONGEST_WAIT))
        if code := _read(path):
            return code
        code = build()
        with suppress(OSError):
            with replacing(path) as stream:
                stream.write(_checksum(path, code) + code)
            _prune(folder)
        return code
