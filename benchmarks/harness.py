"""Cases, and the timing of each contender in a process of its own."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

SECONDS = 1.5  # spent on a contender's repeats, after a first run that absorbs compilation
SHORTEST = 0.01  # a quicker job is timed in a loop


@dataclass(frozen=True)
class Case:
    """Each contender is called with `subject` and returns the job to time. The first is backpass."""

    name: str
    subject: Any
    contenders: dict[str, Callable[[Any], Callable[[], Any]]]
    operations: float = 0  # floating-point ones in a job, for a case that cannot skip any
    dtype: str = "float32"


def _best_time(contender: Callable[[Any], Callable[[], Any]], subject: Any) -> float:
    warnings.simplefilter("ignore")
    job, times, loops = contender(subject), [], 1
    job()
    deadline = time.perf_counter() + SECONDS
    while len(times) < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(loops):
            job()
        times.append((time.perf_counter() - start) / loops)
        loops = max(1, int(SHORTEST / times[-1]))
    return min(times)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a fresh process, so that no library's idle threads disturb another's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def race(case: Case) -> dict[str, float]:
    """Each contender's best time, in seconds."""
    return {name: apart(_best_time, contender, case.subject) for name, contender in case.contenders.items()}
