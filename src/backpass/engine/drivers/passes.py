"""The first phase of a step: some rows go forward through the layers, and their dZ comes back.

It is a sequence of stages: 0 gathers the rows, 1 to L are the layers, L + 1 is the loss (or the prediction),
and the rest go back from layer L - 1 to layer 1. Rows count from the start of the desk's workspace.
"""

from backpass.engine.drivers.layout import boundary, cell_at, row_at, row_step, vectors
from backpass.engine.kernels.products import STRIP_ROWS
from backpass.engine.records import Desk, Job, Layer, Matrix
from backpass.engine.simd.bridge import address_of, call, driver


@driver
def multiply_panel(
    job: Job, desk: Desk, left: Matrix, row: int, right: Matrix, panel: int, skips_from: int, first: bool
) -> None:
    """Add (left, from `row` on) x (a panel of right) to the start that the desk's product names.

    The sum is taken a block at a time, so that a block of right stays in L1 while all the rows use it.
    The `first` panel marks left's zeros for the ones after it.
    """
    p, depth = desk.product, 1 << job.depth_shift
    p.vectors, p.right_step, p.left_step = vectors(right, panel), row_step(right, panel), job.item
    p.right, p.masks = row_at(right, 0, panel), 0
    masks, column = desk.masks, 0
    while column < left.columns:
        p.depth = min(depth, left.columns - column)
        p.left = desk.workspace + cell_at(job, left, row, column)
        p.left_row_step = row_step(left, column >> job.panel_shift)
        p.coming.left = (p.left + STRIP_ROWS * p.left_row_step) * job.prefetching
        p.coming.right = (p.right + p.depth * p.right_step) * job.prefetching
        if p.vectors >= skips_from:
            p.masks = masks
            masks += 8 * (p.rows + 1)
            if first:
                call(job.kernels.mask_rows, p)
        call(job.kernels.multiply, p)
        p.start, p.start_step, p.right = p.out, p.out_step, p.right + p.depth * p.right_step
        column += depth


@driver
def multiply_sparse_rows(job: Job, desk: Desk, row: int, weights: Matrix, panel: int) -> None:
    """As `multiply_panel`, with SciPy's rows for left, read where they lie."""
    p, data, out = desk.product, job.data, desk.product.out
    p.vectors, p.right_step = vectors(weights, panel), row_step(weights, panel)
    p.left, p.right, starts = data.sparse.values, row_at(weights, 0, panel), data.sparse.starts
    for position in range(desk.position + row, desk.position + row + p.rows):
        example = data.order[position] if address_of(data.order) else position
        call(job.kernels.multiply_list, p, data.sparse.indices, starts[example], starts[example + 1])
        p.out += p.out_step
    p.out = out


@driver
def forward(job: Job, desk: Desk, l: int, row: int, first_panel: int, stop_panel: int) -> None:
    """Z = A W + b, and in a hidden layer A = g(Z). Training keeps g'(Z) as well."""
    layer, below, p = job.layers[l], job.layers[l - 1], desk.product
    for panel in range(first_panel, stop_panel):
        unit = panel << job.panel_shift
        p.out, p.out_step = desk.workspace + row_at(layer.values, row, panel), row_step(layer.values, panel)
        p.start, p.start_step = layer.bias + unit * job.item, 0
        if l == 1 and not job.data.X:
            multiply_sparse_rows(job, desk, row, layer.weights, panel)
        else:
            multiply_panel(
                job, desk, below.values, row, layer.weights, panel, below.skips_from, panel == first_panel
            )
        if l < job.last:
            slopes = desk.workspace + row_at(layer.deltas, row, panel) if job.update else 0
            call(layer.activate, layer.settings, p.out, p.out, slopes, p.rows * p.out_step)
            if layer.dropout > 0:
                call(
                    job.kernels.drop,
                    job,
                    p,
                    layer,
                    slopes,
                    l,
                    desk.position - job.progress.batch_start + row,
                    unit,
                )


@driver
def backward(
    job: Job, desk: Desk, layer: Layer, above: Layer, row: int, first_panel: int, stop_panel: int
) -> None:
    """dZ = (the dZ above x its W^T) * g'(Z)."""
    p = desk.product
    for panel in range(first_panel, stop_panel):
        p.out, p.out_step, p.start, p.start_step = desk.scratch, row_step(layer.deltas, panel), job.zeros, 0
        multiply_panel(
            job, desk, above.deltas, row, above.transposed, panel, above.skips_from, panel == first_panel
        )
        call(job.kernels.scale, desk.workspace + row_at(layer.deltas, row, panel), p.out, p.rows * p.out_step)


@driver
def run_stages(
    job: Job, desk: Desk, first_stage: int, stop_stage: int, row: int, stop: int, group: int, groups: int
) -> None:
    """Some stages, for the rows from `row` to `stop` and one of `groups` parts of each layer's columns."""
    desk.product.rows = stop - row
    for stage in range(first_stage, stop_stage):
        if stage == 0:
            if job.data.X and group == 0:
                fill = job.kernels.expand if job.data.segments else job.kernels.gather
                call(fill, job.data, desk, job.layers[0].values, row, stop)
        elif stage == job.last + 1:
            if group == 0:
                call(job.finish, job, desk, job.layers[job.last], row, stop)
        else:
            l = min(stage, 2 * job.last + 1 - stage)
            panels = job.layers[l].values.panels
            first_panel, stop_panel = boundary(panels, group, groups), boundary(panels, group + 1, groups)
            if stage <= job.last:
                forward(job, desk, l, row, first_panel, stop_panel)
            else:
                backward(job, desk, job.layers[l], job.layers[l + 1], row, first_panel, stop_panel)
