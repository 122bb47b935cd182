"""Why each backward formula holds: the chain rule, on one entry."""

from collections.abc import Iterator

from backpass.explain import formulas
from backpass.explain.expression import Expr, Sum, Symbol, call, op, partial
from backpass.explain.formulas import a, y, z
from backpass.explain.notations import LOSS, Quantities, letter
from backpass.explain.steps import Equation, Paragraph, say
from backpass.maths.activations import Softmax
from backpass.maths.losses import MatchedLoss

type Argument = Iterator[Paragraph | Equation]


def chain(left: Expr, *forms: Expr) -> Equation:
    return Equation(left, forms)


def dZ(q: Quantities, l: int) -> Argument:
    if l == q.L:
        yield from _softmax(q) if isinstance(q.g(l), Softmax) else _output(q)
        return
    s, loss = letter(l), q.loss("i")
    Z, A = q("Z", l, s, "i"), q("A", l, s, "i")
    yield say(Z, " reaches the loss only through ", op("=", A, call("g", Z)), ".")
    rule = partial(loss, A) * partial(A, Z)
    yield chain(q("dZ", l, s, "i"), partial(loss, Z), rule, formulas.dZ(q, l, s, "i"))


def _output(q: Quantities) -> Argument:
    g = q.g(q.L)
    by_a = formulas.loss_slopes(q, a, y) or [call("loss'", a, y)]
    by_z = formulas.printed(g.printed_slope, g) if g.printed_slope else call("g'", z)
    yield say("Take one output, with weighted sum ", z, ", activation ", a, " and target ", y, ".")
    yield chain(partial(LOSS, a), *by_a)
    yield chain(partial(a, z), by_z)
    forms = [partial(LOSS, a) * partial(a, z), by_a[-1] * by_z]
    if isinstance(q.spec.architecture.loss, MatchedLoss):
        yield say("The slope cancels the denominator.")
        forms.append(a - y)
    yield chain(partial(LOSS, z), *forms)


def _softmax(q: Quantities) -> Argument:
    t = letter(q.L)
    z_t, a_t, y_t = (Symbol(name, lower=t) for name in "zay")
    a_j, y_j = (Symbol(name, lower="j") for name in "ay")
    same = op("indicator", op("=", Symbol("j"), Symbol(t)))
    by_a, by_z = (formulas.loss_slopes(q, a_j, y_j) or [call("loss'", a_j, y_j)])[-1], a_j * (same - a_t)
    bracket = "The bracket ", same, " is 1 if it holds and 0 if not."
    yield say("Under softmax each weighted sum ", z_t, " moves every output ", a_j, ". ", *bracket)
    yield chain(partial(LOSS, a_j), by_a)
    yield chain(partial(a_j, z_t), by_z)
    yield say("The chain rule sums over the outputs. Then ", a_j, " cancels, and the targets sum to 1.")
    rule = Sum("j", partial(LOSS, a_j) * partial(a_j, z_t))
    yield chain(partial(LOSS, z_t), rule, Sum("j", by_a * by_z), a_t * Sum("j", y_j) - y_t, a_t - y_t)


def dA(q: Quantities, l: int) -> Argument:
    s, t, loss = letter(l), letter(l + 1), q.loss("i")
    A, Z, W = q("A", l, s, "i"), q("Z", l + 1, t, "i"), q("W", l + 1, t, s)
    yield say(A, " feeds every weighted sum ", Z, ", through the weight ", W, ".")
    yield chain(
        partial(loss, A), Sum(t, partial(loss, Z) * partial(Z, A)), Sum(t, q("dZ", l + 1, t, "i") * W)
    )
    yield say("The sum runs down a column of the weights, which is a row of their transpose.")


def dW(q: Quantities, l: int) -> Argument:
    s, r = letter(l), letter(l - 1)
    W, Z, A = q("W", l, s, r), q("Z", l, s, "i"), q("A", l - 1, r, "i")
    yield say(W, " reaches the loss only through ", Z, ", where it multiplies ", A, ".")
    yield through_sum(q, "W", l, s, r)
    yield say("A bias is a weight whose input is always 1.")
    yield through_sum(q, "b", l, s, None)


def through_sum(q: Quantities, kind: str, l: int, s: int | str, r: int | str | None) -> Equation:
    """The cost's derivative with respect to one weight or bias, by way of its unit's weighted sum."""
    parameter = q.symbol(kind, l, s, r)

    def link(i: int | str) -> Expr:
        Z = q.symbol("Z", l, s, i)
        return partial(q.loss(i), Z) * partial(Z, parameter)

    rule = formulas.reduced(q, formulas.over_batch(q, link))
    if kind == "W" and q.spec.l2:
        rule += partial(Symbol("P"), parameter)
    return chain(partial(Symbol("J"), parameter), rule, formulas.OF[f"d{kind}"](q, l, s, r))


OF = {"dZ": dZ, "dA": dA, "dW": dW}
