"""The known mistakes, each as a small substitution in the definition of a pass.

An edit takes a `Step`, `s`, and returns what the learner's line gives in place of `s.right`. Where two
mistakes edit one line, they apply in the order of `known_mistakes`. Several entries may share a name.
"""

from backpass.checking.mistakes import gradients, signals
from backpass.checking.mistakes.mistake import Mistake
from backpass.maths.architecture import Architecture

__all__ = ["Mistake", "known_mistakes"]


def known_mistakes(architecture: Architecture) -> list[Mistake]:
    """Every mistake that could be made on such a network."""
    return [
        *signals.in_forward(architecture),
        *signals.in_cost(),
        *signals.in_slope(),
        *signals.in_output(architecture),
        *signals.going_back(),
        *gradients.in_sums(),
        *gradients.in_penalty(),
        *gradients.in_scale(architecture),
        *gradients.in_layout(),
        *gradients.in_update(),
    ]
