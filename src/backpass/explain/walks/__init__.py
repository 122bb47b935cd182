"""A round of gradient descent as a list of steps, in each notation."""

from backpass.explain.descent import Round
from backpass.explain.notations import NOTATIONS, Quantities
from backpass.explain.steps import Detail, Worksheet, finished
from backpass.explain.walks.index import IndexWalk
from backpass.explain.walks.layer import LayerWalk
from backpass.explain.walks.theta import ThetaWalk
from backpass.explain.walks.weight import Weight, follow

WALKS = {"theta": ThetaWalk, "layer": LayerWalk, "index": IndexWalk}


def worksheet(round: Round, notation: str, detail: Detail, derive: bool, weight: Weight | None) -> Worksheet:
    q = Quantities(NOTATIONS[notation], round.spec, round.trace)
    walk = WALKS[notation](q, round.next, derive, is_symbolic=detail == "symbolic")
    sections = follow(walk, weight) if weight else walk.sections()
    sizes = "-".join(map(str, round.spec.architecture.sizes))
    return Worksheet(f"Backpropagation in the {sizes} network", _summary(round), finished(sections, detail))


def _summary(round: Round) -> str:
    spec, m = round.spec, round.spec.X.shape[1]
    names = [g.name for g in spec.architecture.activations]
    *hidden, output = names
    if len(set(names)) == 1:
        layers = f"Activation: {output}"
    elif len(set(hidden)) == 1:
        layers = f"Activations: {hidden[0]}, then {output} at the output"
    else:
        layers = f"Activations: {', '.join(names)}"
    batch = "on one example" if m == 1 else f"the {spec.reduction} over {m:,} examples"
    summary = f"{layers}. Loss: {spec.architecture.loss.name.replace('_', ' ')}, {batch}."
    if steps := round.steps_before:
        summary += f" The weights are those after {steps:,} step{'s' * (steps > 1)} of gradient descent."
    return summary
