"""Names and numbers as people read them, in a terminal, a plot or a page."""


def plain(text: object) -> str:
    """The text on one line, with each character that cannot be printed spelt as its escape."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def short(text: object, most: int) -> str:
    """As `plain`, in `most` characters. The middle goes, since long names often differ only at the end."""
    whole, tail = plain(text), (most - 1) // 2
    return (
        whole if len(whole) <= most else f"{whole[: most - 1 - tail]}\N{HORIZONTAL ELLIPSIS}{whole[-tail:]}"
    )


def figure(score: float | None) -> str:
    """Four significant digits."""
    if score is None:
        return "-"
    return f"{score:,.0f}" if 1e3 <= abs(score) < 1e12 else f"{round(score, 15):#.4g}"


def cell(kind: str, value: float, digits: int = 10) -> str:
    """A number, or the date or the time that it stands for in a column of that kind."""
    if kind == "number":
        return f"{value:.{max(digits, len(str(int(abs(value)))) if abs(value) < 1e10 else 0)}g}"
    if kind == "time":  # which may be a duration of more than a day
        return f"{int(value // 3600):02}:{int(value // 60 % 60):02}:{int(value % 60):02}"
    import numpy as np  # here, as --help must not wait for it. Python's own dates end with the year 9999

    moment = str(np.datetime64(int(np.clip(value // 1, -1e18, 1e18)), "s")).replace("T", " ")
    return moment.removesuffix(" 00:00:00")
