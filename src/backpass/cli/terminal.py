"""Text for a terminal, in which nothing that came from a file acts as a control code."""

import sys


def plain(text: object) -> str:
    """The text on one line, with each character that cannot be printed spelt as its escape."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def note(text: str) -> None:
    """Tell the user something that is not the command's result."""
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr)
