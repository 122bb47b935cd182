"""The round in layer notation, with all examples at once. The other notations change what differs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from backpass.explain import formulas
from backpass.explain.expression import Call, Expr, Place, Quantity, Symbol, Value, op
from backpass.explain.notations import Index, Quantities
from backpass.explain.steps import (
    Block,
    Derivation,
    Equation,
    Given,
    Paragraph,
    Section,
    Step,
    computed,
    instance,
    say,
    step,
)
from backpass.explain.walks import derivations
from backpass.maths.losses import MatchedLoss
from backpass.maths.propagation import Trace

MAX_EXAMPLES_WORKED = 3


@dataclass(frozen=True)
class LayerWalk:
    q: Quantities
    next: Trace | None
    derive: bool
    is_symbolic: bool

    def sections(self) -> Iterator[Section]:
        yield from self.as_far_as_the_cost()
        yield Section("Backpropagation", tuple(self.backward()), "backward")
        yield from self.descent()

    def as_far_as_the_cost(self) -> Iterator[Section]:
        yield Section("Given", tuple(self.given()))
        yield Section("Forward propagation", tuple(self.forward()), "forward")
        yield Section("Cost", (self.cost(),), "forward")

    def descent(self) -> Iterator[Section]:
        if self.next:
            updates = (self.update(l, self.next) for l in range(1, self.q.L + 1))
            yield Section("Update", (*updates, self.cost_after(self.next)))

    @property
    def examples_worked(self) -> int:
        """How many examples get a line or a section of their own."""
        if self.is_symbolic:
            return 1
        return self.q.m if self.q.m <= MAX_EXAMPLES_WORKED else MAX_EXAMPLES_WORKED - 1

    def equation(self, kind: str, l: int) -> Equation:
        return computed(self.q(kind, l), formulas.OF[kind](self.q, l))

    def instance(self, kind: str, l: int) -> Equation | None:
        """The first entry worked out, where that shows more than the matrix formula does."""
        formula = formulas.OF[kind](self.q, l, 0, 0)
        if isinstance(formula, Quantity) or (isinstance(formula, Call) and formula.name == "g"):
            return None
        return instance(self.q(kind, l, 0, None if kind == "db" else 0), formula)

    def worked(self, kind: str, l: int, with_instance: bool = False) -> list[Block | None]:
        first = self.instance(kind, l) if with_instance else None
        return [self.equation(kind, l), formulas.definition(self.q, kind, l), first]

    def why(self, l: int, *kinds: str) -> Derivation | None:
        blocks = (block for kind in kinds for block in derivations.OF[kind](self.q, l))
        return Derivation(tuple(blocks)) if self.derive else None

    def given(self) -> Iterator[Step]:
        q = self.q
        data = Given((q.whole("A", 0), q.whole("Y", q.L)))
        yield step("data", f"The example{'s' * (q.m > 1)}", self.about_data(), data)
        yield step("weights", "The weights", *self.weights(), *self.settings())

    def about_data(self) -> Paragraph:
        q = self.q
        return say("The inputs ", q("A", 0), " and the targets ", q("Y", q.L), " have a column per example.")

    def weights(self) -> Iterator[Block]:
        q = self.q
        yield say("Each layer has a row for each of its units, and a column for each unit of the one before.")
        for l in range(1, q.L + 1):
            yield Given((q.whole("W", l), q.whole("b", l)))

    def settings(self) -> Iterator[Block]:
        q = self.q
        meanings = [(q.count, "the number of examples")]
        meanings += [(q.rate, "the learning rate")] * bool(self.next)
        meanings += [(q.l2, "the strength of the L2 penalty")] * bool(q.spec.l2)
        prose: list[str | Expr] = []
        for setting, meaning in meanings:
            prose += [setting if self.is_symbolic else next(Given((setting,)).items), f" is {meaning}", "; "]
        yield say(*prose[:-1], ".")

    def forward(self) -> Iterator[Step]:
        for l in range(1, self.q.L + 1):
            yield step(f"Z{l}", f"Weighted sums of {self.q.layer(l)}", *self.weighted_sums(l))
            yield step(f"A{l}", f"Activations of {self.q.layer(l)}", *self.activations(l))

    def weighted_sums(self, l: int) -> list[Block | None]:
        note = say("The biases are added to every column.") if l == 1 and self.q.m > 1 else None
        return [note, *self.worked("Z", l, with_instance=True)]

    def activations(self, l: int) -> list[Block | None]:
        return self.worked("A", l, with_instance=True)

    def cost(self) -> Step:
        q = self.q
        losses = [computed(q.loss(i), formulas.loss(q, i)) for i in range(self.examples_worked) if q.m > 1]
        losses[1:] = [replace(loss, formulas=()) for loss in losses[1:]]
        return self.penalised(
            step("J", "The cost", self.about_cost(), *losses, *self.total_cost(q, Symbol("J")))
        )

    def penalised(self, cost: Step) -> Step:
        """The penalty uses every weight, though its sum shows only a few."""
        weights = {Place("weight", l) for l in range(1, self.q.L + 1) if self.q.spec.l2}
        return replace(cost, uses=cost.uses | weights)

    def about_cost(self) -> Paragraph:
        q = self.q
        formula = q.spec.architecture.loss.printed(q.g(q.L)) or ""
        cost = "the example's loss" if q.m == 1 else f"the {q.spec.reduction} of the examples' losses"
        penalty = (", plus a penalty ", Symbol("P"), " on the weights but not the biases") * bool(q.spec.l2)
        logarithms = " Logarithms are natural." * ("log" in formula)
        return say(Symbol("J"), f" is {cost}", *penalty, f".{logarithms}")

    def total_cost(self, q: Quantities, J: Symbol) -> Iterator[Equation]:
        total = formulas.loss(q, 0) if q.m == 1 else formulas.reduced(q, q.over_examples(q.loss))
        if q.spec.l2:
            penalty = Quantity(Symbol("P", lower=J.lower), q.trace.penalty)
            yield computed(penalty, formulas.penalty(q))
            total += penalty
        yield computed(Quantity(J, q.trace.J), total)

    def backward(self) -> Iterator[Step]:
        for l in range(self.q.L, 0, -1):
            yield from self.error(l)
            yield self.gradient(l)

    def error(self, l: int) -> Iterator[Step]:
        q = self.q
        if l < q.L:
            title = f"Carry the error back to {q.layer(l)}"
            yield step(f"dA{l}", title, *self.worked("dA", l, with_instance=True), self.why(l, "dA"))
        blocks: list[Block | None] = [self.about_error()] if l == q.L else []
        if formulas.has_dA(q, l):
            blocks += [*(self.worked("dA", l) if l == q.L else []), *self.worked("slope", l)]
        yield step(f"dZ{l}", f"Error of {q.layer(l)}", *blocks, *self.worked("dZ", l), self.why(l, "dZ"))

    def about_error(self) -> Paragraph:
        q = self.q
        cancels = isinstance(q.spec.architecture.loss, MatchedLoss)
        return say(
            "A unit's error is the derivative of an example's loss with respect to its weighted sum.",
            f" Here the slope of {q.g(q.L).name} cancels, leaving output minus target." * cancels,
        )

    def gradient(self, l: int) -> Step:
        q = self.q
        sums = say("For the biases, each row is summed over the examples.") if l == q.L and q.m > 1 else None
        blocks = [*self.worked("dW", l, with_instance=q.m > 1), sums, *self.worked("db", l)]
        return step(f"dW{l}", f"Gradients of {q.layer(l)}", *blocks, self.why(l, "dW"))

    def descended(self, kind: str, l: int, new: Trace, row: Index = None, column: Index = None) -> Equation:
        q = self.q
        moved = q(kind, l, row, column) - q.rate * q(f"d{kind}", l, row, column)
        return computed(replace(q, trace=new)(kind, l, row, column), moved, relation=":=")

    def update(self, l: int, new: Trace) -> Step:
        return step(f"W{l}", f"Update {self.q.layer(l)}", *(self.descended(kind, l, new) for kind in "Wb"))

    def cost_after(self, new: Trace) -> Step:
        q, before, after = replace(self.q, trace=new), self.q.trace.J, new.J
        if after == before:
            verdict: tuple[str | Expr, ...] = ("The cost stays the same.",)
        else:
            change = op("->", Value(before), Value(after))
            advice = "" if after < before else " The step is too long: try a smaller learning rate."
            verdict = (f"The cost {'falls' if after < before else 'rises'}: ", change, f".{advice}")
        cost = step(
            "J_new",
            "The cost after the update",
            say("Propagate forward again, with the new weights."),
            Given((q.whole("A", q.L),), is_answer=True),
            *self.total_cost(q, Symbol("J", lower="new")),
            Paragraph(verdict, is_answer=True),
        )
        return self.penalised(cost)
