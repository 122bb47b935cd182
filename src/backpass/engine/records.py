"""The records that Python fills and compiled code reads. Every field is eight bytes, or another record."""

import ctypes
from typing import Annotated, Any, get_args, get_origin

Address = int
Kernel = int  # the address of a compiled function
# An address that drivers may index. Python assigns an int to it.
Int32s = Annotated[Any, ctypes.c_int32]
Int64s = Annotated[Any, ctypes.c_int64]
Float64s = Annotated[Any, ctypes.c_double]
LINE_PAIR = 128  # processors fetch cache lines in pairs, so threads keep what they write this far apart


def record[Kind: type](kind: Kind) -> Kind:
    """Lay out a `ctypes.Structure` from its annotations."""
    scalars = {int: ctypes.c_int64, bool: ctypes.c_int64, float: ctypes.c_double}
    kind._fields_ = [  # type: ignore[attr-defined]
        (name, ctypes.c_int64 if pointee(annotation) else scalars.get(annotation, annotation))
        for name, annotation in kind.__annotations__.items()
    ]
    return kind


def pointee(annotation: Any) -> Any:
    """What a field of this annotation points to, or None."""
    return get_args(annotation)[1] if get_origin(annotation) is Annotated else None


GAP: Any = ctypes.c_char * LINE_PAIR


@record
class Matrix(ctypes.Structure):
    """Columns are grouped in panels. A row of a panel is contiguous, and padded to whole vectors."""

    address: Address
    columns: int
    panels: int
    panel_step: int
    row_step: int
    last_row_step: int  # the last panel may be narrower
    last_vectors: int


@record
class Layer(ctypes.Structure):
    """Layer 0 is the input, and has only `values`. `values` and `deltas` lie in a thread's workspace."""

    weights: Matrix  # fan_in x fan_out
    transposed: Matrix  # fan_out x fan_in, kept for the way back
    bias: Address
    values: Matrix  # A, a row per example; Z in the last layer
    deltas: Matrix  # g'(Z) on the way forward, then dZ; the same matrix as `values` in the last layer
    skips_from: int  # the fewest vectors in a panel for which it pays to look for zeros in these two
    activate: Kernel
    settings: Address  # the activation's float fields
    dropout: float
    weight_rate: float  # factors on the learning rate
    bias_rate: float
    squares: Float64s  # running sums of W^2, one for each `depth` inputs of each panel


@record
class Block(ctypes.Structure):
    """The weights of one task in the second phase. The block that starts at input 0 takes the biases too."""

    layer: int
    first_input: int
    stop_input: int
    first_panel: int
    stop_panel: int


@record
class Coming(ctypes.Structure):
    """Blocks for a product to fetch meanwhile. Each is 0 where there is none, or it is in cache."""

    left: Address
    right: Address
    written: Address  # as large as the product's out


@record
class Product(ctypes.Structure):
    """out = start + left right, for `rows` x `depth` of left and `depth` x one panel of right."""

    out: Address
    out_step: int
    start: Address
    start_step: int
    left: Address
    left_row_step: int
    left_step: int  # from one term of the sum to the next
    right: Address
    right_step: int
    rows: int
    depth: int
    vectors: int
    masks: Address  # the count of non-zeros in left, then a bit mask of them for each row; or 0
    coming: Coming


@record
class Update(ctypes.Structure):
    """One run of parameters to move."""

    parameters: Address
    gradient: Address
    vectors: int
    rate: float
    decay_rate: float
    l2: float
    squares: float  # the result: the sum of squares before the move


@record
class Lists(ctypes.Structure):
    """A sparse matrix: list i is `indices` and `values` from starts[i] to starts[i + 1]."""

    starts: Int64s
    indices: Int32s
    values: Address


@record
class Desk(ctypes.Structure):
    """What belongs to one thread."""

    product: Product
    update: Update
    masks: Address
    scratch: Address  # a panel as tall as a task's rows or inputs; or a vector for each output
    own_workspace: Address
    workspace: Address  # where the rows being worked on lie: its own, or the first thread's
    position: int  # the place in the order of the workspace's first row
    saw_non_finite: bool
    gap: GAP


@record
class Atomic(ctypes.Structure):
    value: int


@record
class Seat(ctypes.Structure):
    """Where a helper thread is handed its task."""

    state: Atomic
    run_task: Kernel
    job: Address
    kind: int
    tasks: int
    threads: int
    gap: GAP
    taken: Atomic  # how many of this thread's tasks have been started
    last_gap: GAP


@record
class Team(ctypes.Structure):
    seats: Annotated[Any, Seat]
    flush_subnormals: Kernel
    restore_mode: Kernel
    pause: Kernel
    give_way: Kernel  # the operating system's yield
    led: Atomic  # the threads of the job that is being led, or 0


@record
class Kernels(ctypes.Structure):
    run_task: Kernel
    multiply: Kernel
    multiply_list: Kernel
    mask_rows: Kernel
    mask_columns: Kernel
    gather: Kernel
    expand: Kernel
    transpose: Kernel
    drop: Kernel
    scale: Kernel


@record
class Data(ctypes.Structure):
    X: Address  # 0 if the rows are `sparse`
    X_step: int
    sparse: Lists
    segments: Address  # or 0. If not, they make the inputs from X, and their fields lie here in turn
    Y: Address  # targets, a row per example; or where predictions go
    Y_step: int
    labels: Int64s  # in place of Y: the index of each example's class
    weights: Float64s  # or 0
    order: Int64s  # which row stands at each position
    rows: int  # positions in the order
    examples: int  # rows of X


@record
class Progress(ctypes.Structure):
    """What the leader changes as it goes. A batch is taken in rounds of at most `Job.round_rows` rows."""

    position: int  # the round covers the positions from here to `stop`
    stop: int
    batch_start: int
    batch_stop: int
    step: int  # updates so far
    scale: float  # 1 / k
    l2: float  # l2 / m
    first_stage: int
    stop_stage: int


@record
class Job(ctypes.Structure):
    kernels: Kernels
    finish: Kernel  # turns the last layer's Z into dZ, or into predictions
    update: Kernel
    loss_settings: Address
    optimizer_settings: Address
    item: int  # these four describe the `Target`
    vector: int
    panel_shift: int
    depth_shift: int
    prefetching: bool
    layers: Annotated[Any, Layer]
    last: int  # L
    data: Data
    zeros: Address  # a panel's row of them
    one: Address

    team: Annotated[Any, Team]
    desks: Annotated[Any, Desk]
    most_threads: int
    threads: int  # 1 while the team is at work for another leader
    chunk_rows: int  # rows in a workspace
    round_rows: int
    row_groups: int  # the first phase has row_groups x column_groups tasks
    column_groups: int
    shard_rows: int  # 0 unless each task of the first phase sums a gradient of its own
    blocks: Annotated[Any, Block]
    block_count: int
    block_tasks: int

    batch_rows: int
    mean: bool
    portion: float  # of a batch that other processes share
    moves: bool  # whether `update` changes the weights
    l2: float
    seed: int
    rate: float
    table_start: int  # the step that the next two begin at
    rate_factors: Float64s
    corrections: Float64s
    slot_step: int  # from a parameter to its optimizer state
    fetched_slots: int  # how many of those copies to fetch for the update while its gradient is summed
    gradient_offset: int  # from a parameter to its summed gradient; 0 if none outlives its task
    shard_step: int
    by_input: Lists  # a chunk of sparse rows, transposed; in the workspace
    losses: Float64s  # a running sum for each place in a batch
    squares: Float64s
    square_count: int
    gap: GAP
    progress: Progress
    loss: float  # the results: sums over the batches so far of rows x the cost's two terms
    penalty: float
