"""Text for a terminal, in which nothing that came from a file acts as a control code."""

import sys

from backpass.reports.wording import plain

__all__ = ["note", "plain"]


def note(text: str) -> None:
    """Tell the user something that is not the command's result."""
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr)
