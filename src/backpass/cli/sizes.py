"""The --layers option of `explain` and `check`."""

from backpass.errors import InputError


def layer_sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise InputError(f"--layers takes sizes with commas, as in 3,3,1, not {text!r}") from None
