"""How training is going: a bar in a terminal or a notebook, and a few plain lines anywhere else."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np

from backpass.errors import require

PLAIN_LINES = 10


class Epoch(NamedTuple):
    """Where training stands. The losses are means over the networks, in the units that those see."""

    number: int  # from 1
    epochs: int
    training_loss: float
    validation_loss: float
    share: float = 1.0  # of this epoch that is done
    trial: int = 0  # from 1, in a search

    @property
    def done(self) -> float:
        """Epochs, with the part of one that a large table has got through."""
        return self.number - 1 + self.share


Listener = Callable[[Epoch], object]


@contextmanager
def progress(wanted: bool, callback: Listener | None = None) -> Iterator[Callable[[Epoch], bool]]:
    """What to call with each epoch. It shows the epoch if that is wanted, and says whether to stop.

    Only True stops, so that a callback which ends in `log.write(...)` does not.
    """
    require(
        callback is None or callable(callback), f"callback must be a function of an epoch, not {callback!r}"
    )
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    with nullcontext(None) if not wanted else _bar() if is_watched else nullcontext(_Lines()) as show:

        def on_epoch(epoch: Epoch) -> bool:
            if show:
                show(epoch)
            answer = callback and epoch.share == 1 and callback(epoch)
            return answer is True or answer is np.True_

        yield on_epoch


def _words(epoch: Epoch) -> str:
    trial = f"trial {epoch.trial}, " if epoch.trial else ""
    share = f" ({epoch.share:.0%})" if epoch.share < 1 else ""
    words = f"{trial}epoch {epoch.number}/{epoch.epochs}{share}: loss {epoch.training_loss:#.4g}"
    return words + f", validation loss {epoch.validation_loss:#.4g}" * (not math.isnan(epoch.validation_loss))


class _Lines:
    """One for each tenth of the training, or in a search, for each end of one."""

    def __init__(self) -> None:
        self._printed = 0

    def __call__(self, epoch: Epoch) -> None:
        tenths = int(epoch.done * PLAIN_LINES / epoch.epochs)
        if tenths == PLAIN_LINES if epoch.trial else tenths > self._printed:
            print(_words(epoch), file=sys.stderr, flush=True)
        self._printed = tenths


@contextmanager
def _bar() -> Iterator[Listener]:
    """As text, which a notebook shows without widgets. It starts at the first epoch, after any notes."""
    from tqdm import tqdm

    bar = None

    def show(epoch: Epoch) -> None:
        nonlocal bar
        if bar is None:
            layout = "{bar:14} {desc}, {remaining} left"
            bar = tqdm(
                desc=_words(epoch), total=epoch.epochs, initial=epoch.done, bar_format=layout, miniters=0
            )
        bar.total, bar.desc = epoch.epochs, _words(epoch)
        bar.update(epoch.done - bar.n)

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()
