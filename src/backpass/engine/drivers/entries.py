"""What Python and the helper threads call.

A round of rows is shared among threads in one of two ways. Neither lets the thread count touch a result.

- Split by weights: the threads take parts of the rows through the first phase, then blocks of the weights
  through the second. Each weight's gradient is one sum over the rows, in order.
- Split by shards, for a network that is small beside its batch: each of a fixed number of shards takes its
  rows through both phases into a gradient of its own, and the update adds these in order.
"""

from backpass.engine.drivers.gradients import list_by_input, run_block
from backpass.engine.drivers.layout import boundary
from backpass.engine.drivers.passes import run_stages
from backpass.engine.drivers.sharing import begin, end, help_out, share
from backpass.engine.records import Job, Team
from backpass.engine.simd.bridge import address_of, call, driver, entry

STAGES, BLOCKS, UPDATES, SHARD, PREDICTION = range(5)  # kinds of task
ROW_GRAIN = 4  # rows are split in multiples of the smallest tile


@driver
def shards_in(job: Job, rows: int) -> int:
    return (min(rows, job.round_rows) + job.shard_rows - 1) // job.shard_rows


@entry
def run_task(job: Job, kind: int, task: int, thread: int) -> int:
    desk, progress = job.desks[thread], job.progress
    rows, fresh = progress.stop - progress.position, progress.position == progress.batch_start
    desk.workspace, desk.position = job.desks[0].own_workspace, progress.position
    if kind == STAGES:
        part = task // job.column_groups
        group = task % job.column_groups
        grains = (rows + ROW_GRAIN - 1) // ROW_GRAIN
        row = boundary(grains, part, job.row_groups) * ROW_GRAIN
        stop = min(rows, boundary(grains, part + 1, job.row_groups) * ROW_GRAIN)
        if row < stop:
            run_stages(
                job, desk, progress.first_stage, progress.stop_stage, row, stop, group, job.column_groups
            )
        if task == 0 and progress.first_stage == 0 and job.update and not job.data.X:
            list_by_input(job, desk, rows)
    elif kind == BLOCKS:
        shards = shards_in(job, progress.batch_stop - progress.batch_start) if job.shard_rows else 1
        while task < job.block_count:
            summed, due = 0 if job.shard_rows else rows, shards if progress.stop == progress.batch_stop else 0
            run_block(job, desk, job.blocks[task], summed, 0, fresh, due)
            task += job.block_tasks
    elif kind == UPDATES:
        while task < job.block_count:
            run_block(job, desk, job.blocks[task], 0, 0, fresh, 1)
            task += job.block_tasks
    else:
        desk.workspace, desk.position = desk.own_workspace, progress.position + task * job.shard_rows
        stop = min(progress.stop, desk.position + job.shard_rows)
        while desk.position < stop:
            rows = min(job.chunk_rows, stop - desk.position)
            run_stages(job, desk, 0, job.last + 2 if kind == PREDICTION else 2 * job.last + 1, 0, rows, 0, 1)
            if kind == SHARD:
                if not job.data.X:
                    list_by_input(job, desk, rows)
                for block in range(job.block_count):
                    run_block(job, desk, job.blocks[block], rows, task, fresh, 0)
            desk.position += rows
            fresh = False
    return 0


@driver
def share_stages(job: Job, stages: int) -> None:
    """Parts of the rows need nothing from each other, but parts of the columns meet after every stage."""
    progress = job.progress
    progress.stop_stage = 0
    while progress.stop_stage < stages:
        progress.first_stage = progress.stop_stage
        progress.stop_stage = stages if job.column_groups == 1 else progress.first_stage + 1
        share(job, STAGES, job.row_groups * job.column_groups)


@driver
def start_batch(job: Job) -> bool:
    """Returns whether the batch counts for anything."""
    progress, data = job.progress, job.data
    progress.batch_start = progress.position
    progress.batch_stop = min(progress.position + job.batch_rows, data.rows)
    m = float(progress.batch_stop - progress.batch_start)
    if address_of(data.weights):
        m = 0.0
        for position in range(progress.batch_start, progress.batch_stop):
            m += data.weights[data.order[position]]
    progress.scale, progress.l2 = job.portion / m if job.mean else 1.0, job.l2 / m
    return m > 0


@entry
def train(job: Job, rounds: int) -> int:
    """Go on with an epoch for at most so many rounds. Returns the position reached, or -1 for a bad order."""
    for position in range(job.data.rows if job.progress.position == 0 else 0):
        if not 0 <= job.data.order[position] < job.data.examples:
            return -1
    mode, progress = begin(job), job.progress
    while rounds > 0 and progress.position < job.data.rows:
        rounds -= 1
        if progress.position == progress.batch_stop and not start_batch(job):
            progress.position = progress.batch_stop
            continue
        progress.stop = min(progress.position + job.round_rows, progress.batch_stop)
        if job.shard_rows:
            share(job, SHARD, shards_in(job, progress.stop - progress.position))
        else:
            share_stages(job, 2 * job.last + 1)
        if progress.stop == progress.batch_stop or not job.shard_rows:
            share(job, BLOCKS, job.block_tasks)
        progress.step += progress.stop == progress.batch_stop
        progress.position = progress.stop
    finished, loss, squares = progress.position == job.data.rows, 0.0, 0.0
    for place in range(job.batch_rows if finished else min(job.batch_rows, job.round_rows)):
        loss += job.losses[place]
        job.losses[place] = 0.0 if finished else job.losses[place]
    for cell in range(job.square_count):
        squares += job.squares[cell]
        job.squares[cell] = 0.0 if finished else job.squares[cell]
    job.loss, job.penalty = loss, squares / 2
    end(job, mode)
    return progress.position


@entry
def move(job: Job) -> int:
    """One update, from a gradient that has been summed already."""
    mode = begin(job)
    job.progress.l2 = 0.0  # its term is in the gradient
    share(job, UPDATES, job.block_tasks)
    end(job, mode)
    return 0


@entry
def predict(job: Job) -> int:
    """Write the outputs for the round's positions. Returns whether X was not finite, or a class NaN."""
    mode, faulty = begin(job), 0
    if job.shard_rows:
        share(job, PREDICTION, shards_in(job, job.progress.stop - job.progress.position))
    else:
        share_stages(job, job.last + 2)
    for thread in range(job.threads):
        faulty |= job.desks[thread].saw_non_finite
        job.desks[thread].saw_non_finite = False
    end(job, mode)
    return faulty


@entry
def serve(team: Team, thread: int) -> int:
    mode = call(team.flush_subnormals)
    help_out(team, team.seats[thread], thread)
    return call(team.restore_mode, mode)
