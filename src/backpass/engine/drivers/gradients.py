"""The second phase of a step: dW = A^T dZ for a block of weights, and its update while it is in cache."""

from backpass.engine.drivers.layout import cell_at, row_at, row_step, vectors
from backpass.engine.records import Block, Desk, Job
from backpass.engine.simd.bridge import call, driver, int32s, moved


@driver
def list_by_input(job: Job, desk: Desk, rows: int) -> None:
    """Transpose the workspace's sparse rows by counting sort: each input lists the rows that have it."""
    sparse, order, inputs = job.data.sparse, job.data.order, job.layers[0].values.columns
    starts, indices = moved(job.by_input.starts, desk.workspace), moved(job.by_input.indices, desk.workspace)
    source, values, words = int32s(sparse.values), int32s(job.by_input.values + desk.workspace), job.item >> 2
    for i in range(inputs + 2):
        starts[i] = 0
    for row in range(rows):
        example = order[desk.position + row]
        for entry in range(sparse.starts[example], sparse.starts[example + 1]):
            starts[sparse.indices[entry] + 2] += 1
    for i in range(inputs):
        starts[i + 2] += starts[i + 1]
    for row in range(rows):
        example = order[desk.position + row]
        for entry in range(sparse.starts[example], sparse.starts[example + 1]):
            place = starts[sparse.indices[entry] + 1]
            starts[sparse.indices[entry] + 1] = place + 1
            indices[place] = row
            values[place * words] = source[entry * words]
            values[(place + 1) * words - 1] = source[(entry + 1) * words - 1]


@driver
def aim(job: Job, desk: Desk, out: int, fresh: bool) -> None:
    """Point the desk's product at `out`, to be overwritten if `fresh` and added to if not."""
    p = desk.product
    p.out, p.start, p.start_step = out, job.zeros if fresh else out, 0 if fresh else p.out_step


@driver
def expect_next_block(job: Job, desk: Desk, block: Block, panel: int, row: int, rows: int, i: int) -> None:
    """Have a product fetch the next one's factors. The last few fetch what the update will write.

    Other cores have read the weights, and a store would wait for each of their lines in turn.
    """
    p, depth, below = desk.product, 1 << job.depth_shift, job.layers[block.layer - 1].values
    if i + depth < block.stop_input:
        p.coming.left, p.coming.right = desk.workspace + cell_at(job, below, row, i + depth), 0
    else:
        p.coming.left = desk.workspace + cell_at(job, below, row + depth, block.first_input)
        p.coming.right = p.right + p.depth * p.right_step
    slot = (rows - 1 - row) >> job.depth_shift
    weights = row_at(job.layers[block.layer].weights, i, panel)
    p.coming.written = weights + slot * job.slot_step if slot < job.fetched_slots else 0


@driver
def sum_panel(
    job: Job, desk: Desk, block: Block, panel: int, rows: int, dW: int, db: int, fresh: bool
) -> None:
    """Sum one panel of a block's dW and db over the rows. db is the dW of an input that is always 1."""
    p, depth, below = desk.product, 1 << job.depth_shift, job.layers[block.layer - 1]
    deltas, is_sparse = job.layers[block.layer].deltas, block.layer == 1 and not job.data.X
    p.vectors, p.right_step = vectors(deltas, panel), row_step(deltas, panel)
    p.out_step, p.right = p.vectors * job.vector, desk.workspace + row_at(deltas, 0, panel)
    if is_sparse:
        starts = moved(job.by_input.starts, desk.workspace)
        indices = moved(job.by_input.indices, desk.workspace)
        p.left = job.by_input.values + desk.workspace
        for i in range(block.first_input, block.stop_input):
            if fresh or starts[i] < starts[i + 1]:
                aim(job, desk, dW + (i - block.first_input) * p.out_step, fresh)
                call(job.kernels.multiply_list, p, indices, starts[i], starts[i + 1])
    masks, row = desk.masks, 0
    while row < rows:
        p.depth, p.left_row_step, p.masks = min(depth, rows - row), job.item, 0
        p.coming.left = p.coming.right = p.coming.written = 0
        if block.first_input == 0:
            p.rows, p.left, p.left_step = 1, job.one, 0
            aim(job, desk, db, fresh and row == 0)
            call(job.kernels.multiply, p)
        i = block.first_input
        while i < block.stop_input and not is_sparse:
            p.rows = min(depth, block.stop_input - i)
            p.left_step = row_step(below.values, i >> job.panel_shift)
            p.left = desk.workspace + cell_at(job, below.values, row, i)
            aim(job, desk, dW + (i - block.first_input) * p.out_step, fresh and row == 0)
            if job.prefetching:
                expect_next_block(job, desk, block, panel, row, rows, i)
            if p.vectors >= below.skips_from:
                p.masks = masks
                masks += 8 * (depth + 1)
                if panel == block.first_panel:
                    call(job.kernels.mask_columns, p)
            call(job.kernels.multiply, p)
            i += depth
        p.right += p.depth * p.right_step
        row += depth
    p.coming.written = 0


@driver
def update_panel(job: Job, desk: Desk, block: Block, panel: int, dW: int, db: int, shards: int) -> None:
    """Move a block's weights in one panel, and bring their transpose up to date."""
    layer, u, depth, progress = job.layers[block.layer], desk.update, 1 << job.depth_shift, job.progress
    weights, unit = layer.weights, panel << job.panel_shift
    rate = job.rate * job.rate_factors[progress.step - job.table_start]
    width, step = vectors(weights, panel), row_step(weights, panel)
    if block.first_input == 0:
        u.parameters, u.gradient, u.vectors = layer.bias + unit * job.item, db, width
        u.rate, u.decay_rate, u.l2 = rate * layer.bias_rate, 0.0, 0.0
        call(job.update, job, u, shards)
    u.rate, u.decay_rate, u.l2 = rate * layer.weight_rate, rate, progress.l2
    i = block.first_input
    while i < block.stop_input:
        inputs = min(depth, block.stop_input - i)
        u.parameters, u.gradient = row_at(weights, i, panel), dW + (i - block.first_input) * step
        u.vectors = inputs * width
        call(job.update, job, u, shards)
        cell = (i >> job.depth_shift) * weights.panels + panel
        layer.squares[cell] += u.squares * progress.l2 * (progress.batch_stop - progress.batch_start)
        if layer.transposed.address and job.moves:
            into = cell_at(job, layer.transposed, unit, i)
            into_step = row_step(layer.transposed, i >> job.panel_shift)
            call(job.kernels.transpose, into, into_step, u.parameters, step, inputs, width)
        i += depth


@driver
def run_block(job: Job, desk: Desk, block: Block, rows: int, shard: int, fresh: bool, shards: int) -> None:
    """Add `rows` to a shard's gradient, and then, unless `shards` is 0, update from that many of them."""
    layer = job.layers[block.layer]
    for panel in range(block.first_panel, block.stop_panel):
        dW, db = desk.scratch + (job.item << job.panel_shift), desk.scratch
        if job.gradient_offset:
            offset = job.gradient_offset + shard * job.shard_step
            dW = row_at(layer.weights, block.first_input, panel) + offset
            db = layer.bias + (panel << job.panel_shift) * job.item + offset
        if rows:
            sum_panel(job, desk, block, panel, rows, dW, db, fresh)
        if shards > 1 or (shards and (job.moves or job.l2 > 0)):
            update_panel(job, desk, block, panel, dW, db, shards)
