"""The helper threads, which all jobs of a process share, and how many of them a job should have."""

import atexit
import ctypes
import os
import sys
import threading
from contextlib import suppress
from functools import cache, cached_property
from numbers import Integral

import numpy as np

from backpass.engine import compiler
from backpass.engine.kernels import control
from backpass.engine.records import Seat, Team
from backpass.engine.target import host_target
from backpass.errors import require

MAX_THREADS = 256
LONGEST_JOIN = 0.05  # seconds; a helper that is at work for another thread ends when that work does


@cache
def _cores() -> int:
    from joblib import cpu_count  # it knows about affinity and container quotas

    return int(cpu_count(only_physical_cores=True))


def check_n_jobs(n_jobs: object) -> None:
    valid = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    require(valid, f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")


def allowed(n_jobs: int | None) -> int:
    """The most threads that `n_jobs` permits. None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MAX_THREADS)
    cores = _cores()
    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in its workers
    if limit.isdecimal():
        cores = min(cores, int(limit))
    return max(1, min(cores + 1 + (n_jobs or -1), MAX_THREADS))


def choose(useful: float, n_jobs: int | None) -> int:
    """The threads for a job that has work enough for `useful` of them."""
    return min(int(useful), allowed(n_jobs)) if useful >= 2 else 1


class _Helper(threading.Thread):
    """Spins in compiled code while there is work about, and otherwise sleeps until it is rung."""

    def __init__(self, team: Team, seat: int) -> None:
        super().__init__(name=f"backpass-{seat}", daemon=True)
        self._team, self._seat, self._bell, self.dismissed = team, seat, threading.Lock(), False

    def run(self) -> None:
        while self._bell.acquire() and not self.dismissed:
            compiler.drivers().serve(ctypes.addressof(self._team), self._seat)

    def ring(self) -> None:
        with suppress(RuntimeError):  # it has been rung already
            self._bell.release()


class Helpers:
    def __init__(self) -> None:
        self._seats = (Seat * MAX_THREADS)()
        self._team = Team(seats=ctypes.addressof(self._seats))
        self._start_afresh()
        atexit.register(self.dismiss)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self.dismiss, after_in_child=self._start_afresh)

    @cached_property
    def address(self) -> int:
        """Of the `Team`, whose kernels are compiled when it is first wanted."""
        for function in control.flush_subnormals, control.restore_mode, control.pause:
            setattr(self._team, function.__name__, compiler.kernel(function, host_target(np.dtype(float))))
        windows = sys.platform == "win32"
        give_way = ctypes.CDLL("kernel32").SwitchToThread if windows else ctypes.CDLL(None).sched_yield
        self._team.give_way = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        return ctypes.addressof(self._team)

    def _start_afresh(self) -> None:
        """A forked child has none of its parent's threads, whatever they were doing."""
        self._threads: dict[int, _Helper] = {}
        self._team.led.value = 0
        ctypes.memset(self._seats, 0, ctypes.sizeof(self._seats))

    def wake(self, threads: int) -> None:
        """Call before entering compiled code. A job finishes all the same if a helper never comes."""
        for seat in range(1, threads):
            if seat not in self._threads:
                with suppress(RuntimeError):  # the system has no more threads to give
                    if self._threads.setdefault(seat, helper := _Helper(self._team, seat)) is helper:
                        helper.start()
            if present := self._threads.get(seat):
                present.ring()

    def dismiss(self) -> None:
        """End the threads. They start again when a job next wants them."""
        for seat, helper in list(self._threads.items()):
            helper.dismissed = True
            helper.ring()
            if helper.is_alive():
                helper.join(LONGEST_JOIN)
            self._threads.pop(seat, None)


helpers = Helpers()
