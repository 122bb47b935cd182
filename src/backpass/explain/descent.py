"""One round of gradient descent, as the traced passes before and after its update."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backpass.errors import DivergenceError, InputError, require
from backpass.explain.spec import Spec
from backpass.maths.propagation import Trace, updated


@dataclass(frozen=True)
class Round:
    spec: Spec
    trace: Trace
    next: Trace | None  # the pass with the updated weights, if there is a learning rate
    steps_before: int

    @classmethod
    def of(cls, spec: Spec, after: int = 0) -> Round:
        """The round that follows `after` earlier ones."""
        rate = spec.learning_rate
        require(
            rate or not after, "after takes steps of gradient descent, which need a learning rate: give one"
        )
        with np.errstate(all="ignore"):
            trace = spec.trace()
            if not _is_finite(trace):
                raise InputError("the pass overflows: scale down the weights or the examples")
            if rate is None:
                return cls(spec, trace, None, 0)
            following = trace
            for step in range(1, after + 2):
                trace, following = following, spec.propagation.run(*updated(following, rate), spec.X, spec.Y)
                if not _is_finite(following):
                    raise DivergenceError(
                        f"the pass overflows after step {step} of gradient descent: "
                        f"use a learning rate below {rate:g}"
                    )
        return cls(replace(spec, W=list(trace.W.values()), b=list(trace.b.values())), trace, following, after)

    def given(self) -> dict[str, Any]:
        """The numbers that the round starts from, by name, with examples as columns."""
        t = self.trace
        return {**_by_layer(t, ["W", "b"], list(t.W)), "X": t.A[0], "Y": t.Y}

    def found(self) -> dict[str, Any]:
        """The numbers that it finds, in the order in which it finds them."""
        t, layers = self.trace, list(self.trace.W)
        numbers = {
            **_by_layer(t, ["Z", "A"], layers),
            "J": t.J,
            **_by_layer(t, ["dA", "dZ", "dW", "db"], layers[::-1]),
        }
        if self.next:
            new = {**_by_layer(self.next, ["W", "b"], layers), "J": self.next.J}
            numbers |= {f"{name}_new": value for name, value in new.items()}
        return numbers


def _by_layer(t: Trace, kinds: list[str], layers: list[int]) -> dict[str, np.ndarray]:
    return {f"{kind}{l}": getattr(t, kind)[l] for l in layers for kind in kinds if l in getattr(t, kind)}


def _is_finite(t: Trace) -> bool:
    arrays = [np.array(t.J), *t.Z.values(), *t.dW.values(), *t.db.values()]
    return all(np.isfinite(array).all() for array in arrays)
