"""How training is going: a bar in a terminal or a notebook, and a few plain lines anywhere else."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from backpass.errors import require

PLAIN_LINES = 10
REDRAWS = 5  # a second

Listener = Callable[[Any], object]  # of a `training.groups.Epoch`


@contextmanager
def progress(wanted: bool, callback: Listener | None = None) -> Iterator[Callable[[Any], bool]]:
    """What to call with each epoch. It shows the epoch if that is wanted, and says whether to stop.

    Only True stops, so that a callback which ends in `log.write(...)` does not.
    """
    require(
        callback is None or callable(callback), f"callback must be a function of an epoch, not {callback!r}"
    )
    with _display() if wanted else nullcontext(None) as show:

        def on_epoch(epoch: Any) -> bool:
            if show:
                show(epoch)
            answer = callback and epoch.share == 1 and callback(epoch)
            return answer is True or answer is np.True_

        yield on_epoch


def _display() -> AbstractContextManager[Listener]:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _notebook_bar()
    if sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        return _terminal_bar()
    return nullcontext(_Lines())


def _losses(epoch: Any) -> str:
    if math.isnan(epoch.validation_loss):
        return f"loss {epoch.training_loss:#.4g}"
    return f"loss {epoch.training_loss:#.4g}, validation loss {epoch.validation_loss:#.4g}"


def _done(epoch: Any) -> float:
    """Epochs, with the part of one that a large table has got through."""
    return epoch.number - 1 + epoch.share


def _words(epoch: Any) -> str:
    trial = f"trial {epoch.trial}, " if epoch.trial else ""
    share = f" ({epoch.share:.0%})" if epoch.share < 1 else ""
    return f"{trial}epoch {epoch.number}/{epoch.epochs}{share}: {_losses(epoch)}"


class _Lines:
    """One for each tenth of the training, or in a search, for each end of one."""

    def __init__(self) -> None:
        self._printed = 0

    def __call__(self, epoch: Any) -> None:
        tenths = int(_done(epoch) * PLAIN_LINES / epoch.epochs)
        if tenths == PLAIN_LINES if epoch.trial else tenths > self._printed:
            print(_words(epoch), file=sys.stderr, flush=True)
        self._printed = tenths


class _Status:
    """The words beside a bar. The first turn may include compiling, so the pace is taken after it."""

    def __init__(self) -> None:
        self._start = math.nan, math.inf  # the time, and the epochs done by then

    def __call__(self, epoch: Any) -> str:
        done, (then, done_then) = _done(epoch), self._start
        if done <= done_then or done == epoch.epochs:
            self._start = time.monotonic(), done
            return _words(epoch)
        pace = (time.monotonic() - then) / (done - done_then)
        minutes, seconds = divmod(math.ceil(pace * (epoch.epochs - done)), 60)
        return f"{_words(epoch)}, {minutes}:{seconds:02} left"


@contextmanager
def _terminal_bar() -> Iterator[Listener]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    status = _Status()
    with Progress(
        BarColumn(14),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=REDRAWS,
        redirect_stdout=sys.stdout.isatty(),  # what a callback prints to a file must reach the file
    ) as bar:
        task = bar.add_task("preparing", total=None)
        yield lambda epoch: bar.update(
            task, completed=_done(epoch), total=epoch.epochs, description=status(epoch)
        )


@contextmanager
def _notebook_bar() -> Iterator[Listener]:
    """A plain <progress> element, which needs no widgets."""
    from IPython.display import display

    def shown(attributes: str, text: str) -> dict[str, str]:
        return {"text/html": f"<progress{attributes}></progress> {text}", "text/plain": text}

    status, handle = _Status(), display(shown("", "preparing"), raw=True, display_id=True)
    latest, drawn = shown(' value="0"', "stopped"), -math.inf

    def show(epoch: Any) -> None:
        nonlocal latest, drawn
        latest = shown(f' value="{_done(epoch):g}" max="{epoch.epochs}"', status(epoch))
        if time.monotonic() - drawn > 1 / REDRAWS:
            handle.update(latest, raw=True)
            drawn = time.monotonic()

    try:
        yield show
    finally:
        handle.update(latest, raw=True)
