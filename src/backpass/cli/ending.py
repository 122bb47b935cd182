"""How a training run ends early: by a signal, or by an error on one of MPI's ranks."""

import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backpass.cli.terminal import error_line, note, plain
from backpass.files import is_stream

if TYPE_CHECKING:
    from backpass.tabular.model import TableModel
    from backpass.tabular.mpi import Ranks

HEAD_START = 1.0  # seconds for the first rank to report an error that all have met
LAST_WORDS = 0.2  # seconds for mpiexec to pass a message on


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which is handled as Ctrl-C is."""


def _terminate(*_: Any) -> None:
    raise _Terminated


@contextmanager
def guarded(ranks: Ranks, checkpoint: Path | None) -> Iterator[None]:
    handler = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if checkpoint and not ranks.rank:
            note(f"interrupted: run the same command to go on from {plain(checkpoint)}")
        status = 128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT)
        if ranks.size > 1:
            ranks.abort(status)
        sys.exit(status)
    except Exception as error:
        if ranks.size > 1:
            time.sleep(HEAD_START if ranks.rank else 0)
            note(f"{error_line(error) or traceback.format_exc()} (on rank {ranks.rank})")
            time.sleep(LAST_WORDS)
            ranks.abort(1)
        raise
    finally:
        signal.signal(signal.SIGTERM, handler)


def save_unfinished(model: TableModel, output: Path, save: Callable[[Path], None]) -> None:
    """Beside a file that is there already, as that may be a finished model."""
    path = output
    if output.exists() and not is_stream(output):
        path = output.with_name(f"{output.stem}.interrupted{output.suffix}")
    save(path)
    done, planned = len(model.summary["training_loss"]), model.summary["planned_epochs"]
    kept = f", and left {plain(output)} as it was" if path != output else ""
    note(f"interrupted: saved the best model so far (epoch {done} of {planned}) as {plain(path)}{kept}")
