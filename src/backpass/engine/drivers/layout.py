"""Where things lie in a `Matrix`."""

from backpass.engine.records import Job, Matrix
from backpass.engine.simd.bridge import driver
from backpass.engine.target import PANEL_VECTORS


@driver
def row_step(matrix: Matrix, panel: int) -> int:
    return matrix.last_row_step if panel == matrix.panels - 1 else matrix.row_step


@driver
def vectors(matrix: Matrix, panel: int) -> int:
    return matrix.last_vectors if panel == matrix.panels - 1 else PANEL_VECTORS


@driver
def row_at(matrix: Matrix, row: int, panel: int) -> int:
    return matrix.address + panel * matrix.panel_step + row * row_step(matrix, panel)


@driver
def cell_at(job: Job, matrix: Matrix, row: int, column: int) -> int:
    panel = column >> job.panel_shift
    return row_at(matrix, row, panel) + (column - (panel << job.panel_shift)) * job.item


@driver
def boundary(count: int, part: int, parts: int) -> int:
    """Where one of several near-equal parts of `count` starts."""
    return count * part if parts == 1 else count * part // parts
