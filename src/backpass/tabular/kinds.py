"""The kinds of member that a table model tries, and when. docs/tables.md describes them."""

from backpass.maths.curvature import has_curvature
from backpass.tabular.blend import Blend
from backpass.tabular.job import TableJob
from backpass.tabular.second_order import KINDS
from backpass.tabular.styles import SHORT

MAX_COMPARED_ROWS = 100_000  # beyond which narrow networks fall short, and one wide kind takes all the time
CLEAN = 0.18  # of a constant's loss. Where less is left, longer training gains more than it overfits
SCATTER = 0.02  # of the best kind's loss. If a blend of kinds gains less, what is left is noise
LEAST_SHARE = 0.5  # that the short kinds must have for a longer one to be worth trying


def second_order(job: TableJob) -> list[str]:
    """Those that train by Levenberg-Marquardt."""
    if job.recipe.is_custom or not job.features or not has_curvature(job.target.loss):
        return []
    return [kind for kind in KINDS if job.second_order_size(kind)]


def are_compared(job: TableJob) -> bool:
    """Whether the `SHORT` kinds are, in place of the one `MIXED` kind."""
    return bool(job.features) and not job.recipe.is_custom and job.blocks.part_rows.sum() <= MAX_COMPARED_ROWS


def longer(blend: Blend) -> list[str]:
    """The long kind that follows the best of the short ones, if the table is clean enough to gain from it."""
    shares = blend.shares()
    short = {kind: share for kind, share in shares.items() if kind in SHORT}
    if sum(short.values()) < LEAST_SHARE:
        return []
    alone = min(blend.unexplained({kind: 1}) for kind in SHORT)
    can_gain = alone < CLEAN and blend.unexplained(shares) < (1 - SCATTER) * alone
    return [SHORT[next(iter(short))]] if can_gain else []
