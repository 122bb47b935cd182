"""The equations of propagation.py as they are shown, a function for each of its methods.

With no indices a function gives the matrix formula. With a row s and a column i it gives the formula for
that entry: in general if they are letters, and ready to have its numbers put in if they are positions.
"""

import re
from collections.abc import Callable
from dataclasses import fields
from itertools import product

import numpy as np

from backpass.explain.expression import (
    HEAD,
    MAX_SHOWN,
    Call,
    Constant,
    Expr,
    Gap,
    Op,
    Quantity,
    Sum,
    Symbol,
    call,
    nodes,
    op,
    parse,
    partial,
    transposed,
)
from backpass.explain.notations import LOSS, Index, Quantities, ThetaNotation, letter
from backpass.explain.steps import Equation
from backpass.maths.activations import Activation, Softmax
from backpass.maths.losses import Loss, MatchedLoss, RegressionLoss

z, a, y = Symbol("z"), Symbol("a"), Symbol("y")


def Z(q: Quantities, l: int, s: Index = None, i: Index = None) -> Expr:
    if s is None:
        return q("W", l) @ q("A", l - 1) + q("b", l)
    weighted = q.over_units(l - 1, lambda r: q("W", l, s, r) * q("A", l - 1, r, i))
    return q("b", l, s) * 1 + weighted if isinstance(q.notation, ThetaNotation) else weighted + q("b", l, s)


def A(q: Quantities, l: int, s: Index = None, i: Index = None) -> Expr:
    g = q.g(l)
    if not (g.printed and (isinstance(s, int) or (s and isinstance(g, Softmax)))):
        return call(name_of(g), q("Z", l, s, i))

    def total(term: str) -> Expr:
        return q.over_units(l, lambda j: printed(term, g, z=q("Z", l, j, i)), index="j")

    return printed(g.printed, g, total, z=q("Z", l, s, i))


def loss(q: Quantities, i: int) -> Expr:
    """The loss of example i."""
    of, L = q.spec.architecture.loss, q.L
    formula = of.printed(q.g(L)) or "loss(a, y)"

    def term(t: int | str) -> Expr:
        return printed(formula, of, a=q("A", L, t, i), y=q("Y", L, t, i))

    if q.size(L) == 1:
        return term(0)
    largest = int(q.trace.losses[:, i].argmax())
    if _negated(term(0)):  # the minus sign goes in front of the sum
        return -q.over_units(L, lambda t: _negated(term(t)) or term(t), also=largest)
    return q.over_units(L, term, also=largest)


def _negated(formula: Expr) -> Expr | None:
    return formula.operands[0] if isinstance(formula, Op) and formula.name == "negative" else None


def penalty(q: Quantities) -> Expr:
    shapes = list(enumerate(q.spec.architecture.shapes, 1))
    weights = (q("W", l, s, r) for l, (R, S) in shapes for s, r in product(range(S), range(R)))
    terms: list[Expr] = [w**2 for _, w in zip(range(MAX_SHOWN + 1), weights, strict=False)]
    if len(terms) > MAX_SHOWN:
        terms[HEAD:] = Gap(), q("W", q.L, q.size(q.L) - 1, q.size(q.L - 1) - 1) ** 2
    return q.l2 / op("*", 2, q.count) * Sum("l,j,k", q.notation.symbol("W", "l", "j", "k") ** 2, tuple(terms))


def slope(q: Quantities, l: int, s: Index = None, i: Index = None) -> Expr:
    g = q.g(l)
    return slope_in_a(g, q("A", l, s, i)) or call(name_of(g) + "'", q("Z", l, s, i))


def dA(q: Quantities, l: int, s: Index = None, i: Index = None) -> Expr:
    if l == q.L:
        outputs, targets = q("A", l, s, i), q("Y", l, s, i)
        forms = loss_slopes(q, outputs, targets)
        return forms[-1] if forms and not _has_cases(forms[-1]) else call("loss'", outputs, targets)
    if s is None:
        return transposed(q("W", l + 1)) @ q("dZ", l + 1)
    return q.over_units(l + 1, lambda t: _swapped(q, "W", l + 1, t, s) * q("dZ", l + 1, t, i))


def dZ(q: Quantities, l: int, s: Index = None, i: Index = None) -> Expr:
    if has_dA(q, l):
        return q("dA", l, s, i) * q("slope", l, s, i)
    if isinstance(q.spec.architecture.loss, MatchedLoss):
        return q("A", l, s, i) - q("Y", l, s, i)
    found = q("dZ", l, s, i)
    meaning = partial(LOSS, q.symbol("Z", l, s, i))
    return Quantity(meaning, found.value) if isinstance(found, Quantity) else meaning


def dW(q: Quantities, l: int, s: Index = None, r: Index = None) -> Expr:
    if s is None:
        total = q("dZ", l) @ transposed(q("A", l - 1))
    else:
        total = over_batch(q, lambda i: q("dZ", l, s, i) * _swapped(q, "A", l - 1, r, i))
    return penalised(q, reduced(q, total), q("W", l, s, r))


def db(q: Quantities, l: int, s: Index = None, _: Index = None) -> Expr:
    return reduced(q, Sum("i", q("dZ", l)) if s is None else over_batch(q, lambda i: q("dZ", l, s, i)))


OF: dict[str, Callable[..., Expr]] = {f.__name__: f for f in (Z, A, slope, dA, dZ, dW, db)}


def has_dA(q: Quantities, l: int) -> bool:
    """Whether the pass finds dZ[l] as the product of dA and the slope."""
    return l < q.L or isinstance(q.spec.architecture.loss, RegressionLoss)


def over_batch(q: Quantities, term: Callable[[int | str], Expr]) -> Expr:
    return q.over_examples(term) if q.counts_examples else term(0)


def reduced(q: Quantities, total: Expr) -> Expr:
    """A sum over the examples, as the cost counts it. Theta notation has no 1/m for a single example."""
    is_plain = q.spec.reduction == "sum" or (q.m == 1 and isinstance(q.notation, ThetaNotation))
    return total if is_plain else op("/", 1, q.count) * total


def penalised(q: Quantities, gradient: Expr, weights: Expr) -> Expr:
    return gradient + q.l2 / q.count * weights if q.spec.l2 else gradient


def _swapped(q: Quantities, kind: str, l: int, row: Index, column: Index) -> Expr:
    """An entry read from the transpose, which index notation shows by exchanging its two letters."""
    if q.notation.implies_sums and isinstance(row, str) and isinstance(column, str):
        return q(kind, l, column, row)
    return q(kind, l, row, column)


def general_indices(kind: str, l: int) -> tuple[str, str | None]:
    """The letters of any entry of this kind of matrix."""
    return letter(l), letter(l - 1) if kind.endswith("W") else None if kind.endswith("b") else "i"


def printed(
    formula: str, owner: Activation | Loss, total: Callable[[str], Expr] | None = None, **names: Expr
) -> Expr:
    """A formula from an activation's or a loss's class, with its settings and these names put in."""
    settings = {setting.name: getattr(owner, setting.name) for setting in fields(owner)}
    constants = {name: Constant(value) for name, value in settings.items() if isinstance(value, int | float)}
    return parse(formula, constants | names, total)


def name_of(g: Activation) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", g.name) if g.printed else "g"


def slope_in_a(g: Activation, activations: Expr) -> Expr | None:
    """The slope's formula, if it is plain arithmetic on a alone and so reads well on a matrix."""
    if not g.printed_slope:
        return None
    parts = list(nodes(formula := printed(g.printed_slope, g)))
    if a not in parts or z in parts or _has_cases(formula) or any(isinstance(p, Call) for p in parts):
        return None
    return printed(g.printed_slope, g, a=activations)


def is_flat_at_one(g: Activation) -> bool:
    """Whether the slope's formula in a gives 0 for a bias unit, as sigmoid's and tanh's do."""
    return bool(slope_in_a(g, a)) and bool(g.slope(np.ones(1), np.ones(1)) == 0)


def loss_slopes(q: Quantities, outputs: Expr, targets: Expr) -> list[Expr]:
    of = q.spec.architecture.loss
    return [printed(form, of, a=outputs, y=targets) for form in of.printed_slope(q.g(q.L))]


def _has_cases(formula: Expr) -> bool:
    return any(isinstance(node, Op) and node.name == "cases" for node in nodes(formula))


def definition(q: Quantities, kind: str, l: int, name: str = "") -> Equation | None:
    """The meaning of the function that this kind's matrix formula calls, if it calls one that has one."""
    g = q.g(l)
    if kind == "A" and isinstance(g, Softmax) and g.printed:
        z_t, z_j = Symbol("z", lower=letter(l)), Symbol("z", lower="j")
        share = printed(g.printed, g, lambda term: Sum("j", printed(term, g, z=z_j)), z=z_t)
        return Equation(op("entry", call(name_of(g), z), Symbol(letter(l))), (share,), lead="where")
    if kind == "A" and g.printed:
        return Equation(call(name_of(g), z), (printed(g.printed, g),), lead="where")
    if kind == "slope" and g.printed_slope and not slope_in_a(g, a):
        return Equation(call(f"{name or name_of(g)}'", z), (printed(g.printed_slope, g),), lead="where")
    if kind == "dA" and l == q.L and (forms := loss_slopes(q, a, y)) and _has_cases(forms[-1]):
        return Equation(call("loss'", a, y), (forms[-1],), lead="where")
    return None
