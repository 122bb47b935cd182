"""Fork and join, between a leader and helpers that spin on their seats.

Of n threads, thread i owns the tasks i, i + n, ..., so that it finds their data in its own cache from step to
step. One that finishes early takes over a neighbour's. The leader takes back any offer not yet accepted. It
therefore never waits for a helper that is asleep or has lost its core, only for one that is at work.
"""

from backpass.engine.records import Job, Seat, Team
from backpass.engine.simd.bridge import acquire, address_of, call, driver, exchange, release, take_ticket

FREE, OFFERED, ACCEPTED = 0, 1, 2
NEIGHBOURS = 3
PATIENT_SPINS = 256  # some microseconds; after them each spin gives the core to whoever wants it
IDLE_SPINS = 2000  # under a millisecond: long enough for Python to start the next epoch


@driver
def wait(team: Team, spins: int) -> None:
    call(team.pause if spins < PATIENT_SPINS else team.give_way)


@driver
def drain(
    team: Team, run_task: int, job: int, kind: int, tasks: int, owner: int, thread: int, threads: int
) -> None:
    """Do what is left of an owner's tasks after its first."""
    while True:
        task = owner + threads * take_ticket(team.seats[owner].taken)
        if task >= tasks:
            return
        call(run_task, job, kind, task, thread)


@driver
def work(team: Team, run_task: int, job: int, kind: int, tasks: int, thread: int, threads: int) -> None:
    """Do this thread's tasks, and then what its neighbours have not got to."""
    call(run_task, job, kind, thread, thread)
    for distance in range(min(threads, NEIGHBOURS + 1) if tasks > threads else 0):
        drain(team, run_task, job, kind, tasks, (thread + distance) % threads, thread, threads)


@driver
def share(job: Job, kind: int, tasks: int) -> None:
    """Run tasks 0 to `tasks` of a kind, and return when all are done."""
    team, threads, run_task = job.team, min(job.threads, tasks), job.kernels.run_task
    if threads == 1:
        for task in range(tasks):
            call(run_task, job, kind, task, 0)
        return
    for thread in range(threads if tasks > threads else 0):
        release(team.seats[thread].taken, 1)
    for thread in range(1, threads):
        seat = team.seats[thread]
        seat.run_task, seat.job, seat.kind = run_task, address_of(job), kind
        seat.tasks, seat.threads = tasks, threads
        release(seat.state, OFFERED)
    work(team, run_task, address_of(job), kind, tasks, 0, threads)
    for thread in range(1, threads):
        state = team.seats[thread].state
        if acquire(state) == OFFERED and exchange(state, OFFERED, FREE):
            call(run_task, job, kind, thread, 0)
            if tasks > threads:
                drain(team, run_task, address_of(job), kind, tasks, thread, 0, threads)
    for thread in range(1, threads):
        spins = 0
        while acquire(team.seats[thread].state) != FREE:
            wait(team, spins)
            spins += 1


@driver
def help_out(team: Team, seat: Seat, thread: int) -> None:
    """Take offers until a while after the last job that needs this thread."""
    spins = 0
    while spins < IDLE_SPINS or acquire(team.led) > thread:
        if acquire(seat.state) == OFFERED and exchange(seat.state, OFFERED, ACCEPTED):
            work(team, seat.run_task, seat.job, seat.kind, seat.tasks, thread, seat.threads)
            release(seat.state, FREE)
            spins = 0
        wait(team, spins)
        spins += 1


@driver
def begin(job: Job) -> int:
    """Become the team's leader, or work alone if it has one. Returns the floating-point mode to restore."""
    job.threads = (
        job.most_threads if job.most_threads > 1 and exchange(job.team.led, 0, job.most_threads) else 1
    )
    return call(job.team.flush_subnormals)


@driver
def end(job: Job, mode: int) -> None:
    call(job.team.restore_mode, mode)
    if job.threads > 1:
        release(job.team.led, 0)
