"""The errors that are the user's to fix. The command line prints these without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_NAMES_LISTED = 12
LONGEST_NAME = 200  # characters that are compared and shown


class InputError(ValueError):
    """Data or a setting that cannot be used. The message names the thing, the cause and the way out.

    >>> from backpass import Network
    >>> Network([2, 1], "sigmiod")
    Traceback (most recent call last):
    backpass.errors.InputError: unknown activation 'sigmiod': did you mean 'sigmoid'?
    """


class DivergenceError(InputError):
    """Training drove the loss or the weights to infinity or NaN.

    >>> from backpass import SGD, Network
    >>> Network([1, 1], "identity", "squared_error").fit([[1e6]], [1], SGD(1.0))
    Traceback (most recent call last):
    backpass.errors.DivergenceError: ...
    """


class TooLargeError(InputError, MemoryError):
    """The job would not fit in this machine's memory."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one."""
    by_folded = {choice.casefold(): choice for choice in known}
    shown = f"{name!r:.{LONGEST_NAME}}"
    if nearest := get_close_matches(str(name)[:LONGEST_NAME].casefold(), by_folded, n=1):
        return InputError(f"unknown {kind} {shown}: did you mean {by_folded[nearest[0]]!r}?")
    listed = ", ".join(map(repr, list(by_folded.values())[:MAX_NAMES_LISTED]))
    more = ", ..." if len(by_folded) > MAX_NAMES_LISTED else ""
    return InputError(f"unknown {kind} {shown}: choose from {listed}{more}")


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless the condition holds."""
    if not condition:
        raise InputError(message)
