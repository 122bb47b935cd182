"""How training is going: a bar in a terminal or a notebook, and a few plain lines anywhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PLAIN_LINES = 10


def _losses(epoch: Any) -> str:
    return f"training loss {epoch.training_loss:.4f}, validation loss {epoch.validation_loss:.4f}"


def _print_line(epoch: Any) -> None:
    if (epoch.number * PLAIN_LINES) % epoch.epochs < PLAIN_LINES:
        print(f"epoch {epoch.number}/{epoch.epochs}: {_losses(epoch)}", file=sys.stderr, flush=True)


@contextmanager
def progress(wanted: bool) -> Iterator[Callable[[Any], None] | None]:
    """What to call with each `training.members.Epoch`. It writes to stderr."""
    if not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield _print_line if wanted else None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        "epoch",
        MofNCompleteColumn(),
        BarColumn(16),
        TextColumn("{task.description}"),
        TimeRemainingColumn(compact=True),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda epoch: bar.update(
            task, completed=epoch.number, total=epoch.epochs, description=_losses(epoch)
        )
