"""What activations, losses and update rules have in common.

Each is a frozen dataclass whose methods are plain NumPy arithmetic. The engine compiles the same methods
by calling them on stand-ins for vectors, so they may use operators, `np.where` and the ufuncs in
`engine/simd/ufuncs.py`, and may not branch on a number. Fields of type `float` reach compiled code at run
time; any other field may be branched on, and each of its values is compiled apart.
"""

from collections.abc import Mapping
from typing import Any

from backpass.errors import unknown

type Numbers = Any  # an array, a float, or the engine's stand-in for a vector


def named[Formula](kind: str, choice: object, base: type, known: Mapping[str, type[Formula]]) -> Formula:
    """`choice` itself if it is already a formula, or else the one of that name with its default settings."""
    if isinstance(choice, base):
        return choice  # type: ignore[return-value]
    name = str(choice).strip().lower().replace("-", "_").replace(" ", "_")
    if name not in known:
        raise unknown(kind, choice, known)
    return known[name]()
