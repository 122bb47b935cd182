"""Text for a terminal, in which nothing that came from a file acts as a control code."""

import sys

from backpass.errors import InputError
from backpass.wording import plain

__all__ = ["error_line", "note", "plain"]


def note(text: str) -> None:
    """Tell the user something that is not the command's result."""
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr)


def error_line(error: Exception) -> str | None:
    """What to tell the user of an error that is theirs to fix. None for a fault of this program's."""
    if isinstance(error, InputError | MemoryError):
        return f"error: {str(error) or 'there is not enough memory'}"
    if isinstance(error, OSError):
        return f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
    return None
