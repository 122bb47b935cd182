"""The round in Theta notation: one example at a time, with the biases folded into the weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backpass.explain import formulas
from backpass.explain.expression import Expr, Place, Quantity, Symbol, call, numbers_of, op, transposed
from backpass.explain.steps import Block, Given, Paragraph, Section, Step, computed, say, step
from backpass.explain.walks.layer import LayerWalk
from backpass.maths.propagation import ByLayer, Trace


def folded(name: str, b: ByLayer, W: ByLayer, l: int) -> Quantity:
    """[b | W], as this notation keeps the weights and everything shaped like them."""
    return Quantity(Symbol(name, f"({l})"), np.hstack([b[l], W[l]]), (Place("weight", l), Place("bias", l)))


def topped(top: float, units: Quantity, l: int) -> Quantity:
    """Layer l's vector with an entry for its bias unit on top."""
    value = np.vstack([np.full((1, units.value.shape[1]), top), units.value])
    return Quantity(units.symbol, value, (*units.places, Place("bias unit", l)))


@dataclass(frozen=True)
class ThetaWalk(LayerWalk):
    def sections(self) -> Iterator[Section]:
        if self.q.m == 1:
            yield from super().sections()
            return
        yield Section("Given", tuple(self.given()))
        for i in range(self.examples_worked):
            one = self.on(i, i + 1)
            loss = step("L", "The example's loss", computed(self.q.loss(i), formulas.loss(one.q, 0)))
            yield Section(f"Example {i + 1}: forward propagation", (*one.forward(), loss), "forward")
            errors = (error for l in range(self.q.L, 0, -1) for error in one.error(l))
            yield Section(f"Example {i + 1}: backpropagation", (*errors, self.accumulate(i)), "backward")
        gradients = (self.gradient(l) for l in range(self.q.L, 0, -1))
        yield Section("Cost and gradients", (*self.remaining(), self.cost(), *gradients), "backward")
        yield from self.descent()

    def as_far_as_the_cost(self) -> Iterator[Section]:
        if self.q.m == 1:
            yield from super().as_far_as_the_cost()
            return
        yield Section("Given", tuple(self.given()))
        yield Section("Example 1: forward propagation", tuple(self.on(0, 1).forward()), "forward")
        yield Section("Cost", (self.cost(),), "forward")

    def on(self, start: int, stop: int) -> ThetaWalk:
        """The walk for some examples alone. Summed and unpenalised, its gradients are their accumulators."""
        spec = self.q.spec
        some = replace(spec, X=spec.X[:, start:stop], Y=spec.Y[:, start:stop], l2=0.0, reduction="sum")
        return replace(
            self, q=replace(self.q, spec=some, trace=some.trace()), derive=self.derive and not start
        )

    @cached_property
    def totals(self) -> ThetaWalk:
        return self.on(0, self.q.m)

    def Theta(self, l: int) -> Quantity:
        return folded("Theta", self.q.trace.b, self.q.trace.W, l)

    def Delta(self, l: int) -> Quantity:
        return folded("Delta", self.q.trace.db, self.q.trace.dW, l)

    def with_bias(self, l: int) -> Quantity:
        return topped(1, self.q.whole("A", l), l)

    def outer_product(self, l: int) -> Expr:
        return self.q("dZ", l) @ transposed(self.with_bias(l - 1))

    def about_data(self) -> Paragraph:
        q = self.q
        if q.m == 1:
            return say("The input ", q("A", 0), " is layer 1, and ", q("Y", q.L), " is the target.")
        return say(
            *super().about_data().prose, " The input is layer 1. The examples are taken one at a time."
        )

    def weights(self) -> Iterator[Block]:
        layout = "It has a row for each unit there, and its first column, column 0, holds the biases."
        yield say(Symbol("Theta", "(l)"), " leads from layer ", Symbol("l"), f" to the next. {layout}")
        yield Given(tuple(self.Theta(l) for l in range(1, self.q.L + 1)))

    def forward(self) -> Iterator[Step]:
        steps = super().forward()
        for l in range(self.q.L):
            stacked = computed(self.with_bias(l), op("stack", 1, self.q("A", l)), relation=":=")
            note = say("A 1 goes on top, for the biases to multiply.") if l == 0 else None
            title = f"Add the bias unit to {self.q.layer(l)}"
            yield step(f"bias{l}", title, note, replace(stacked, working=()))
            yield from (next(steps), next(steps))

    def weighted_sums(self, l: int) -> list[Block | None]:
        return [computed(self.q("Z", l), self.Theta(l) @ self.with_bias(l - 1)), self.instance("Z", l)]

    def activations(self, l: int) -> list[Block | None]:
        blocks = super().activations(l)
        if l == self.q.L:
            output = self.equation("A", l)
            blocks[0] = replace(output, left=call("h", Symbol("x")), formulas=(output.left, *output.formulas))
        return blocks

    def error(self, l: int) -> Iterator[Step]:
        q = self.q
        if l == q.L:
            yield from super().error(l)
            return
        delta, padded = q.whole("dZ", l), topped(0, q.whole("dZ", l), l)
        Theta, slope = self.Theta(l + 1), topped(0, q.whole("slope", l), l)
        back = transposed(Theta) @ q("dZ", l + 1)
        carried = q.spec.propagation.dA(replace(q.trace, W={l + 1: Theta.value}), l)
        blocks: list[Block | None] = []
        factor = formulas.slope_in_a(q.g(l), self.with_bias(l)) if formulas.is_flat_at_one(q.g(l)) else None
        if factor is None:
            factor = replace(slope, symbol=op("stack", 0, slope.symbol))
            blocks = [*self.worked("slope", l), say("The bias unit is a constant, so its slope is 0.")]
        error = computed(padded, back * factor)
        halfway = numbers_of(Quantity(back, carried) * slope)
        blocks += [replace(error, working=(*error.working, halfway)), self.why(l, "dA", "dZ")]
        yield step(f"dZ{l}", f"Error of {q.layer(l)}", *blocks)

        kept = Quantity(q.symbol("dZ", l, f"1..{q.size(l)}"), delta.value, padded.places)
        shapes = computed(delta, padded).shapes
        yield step(
            f"drop{l}",
            "Remove the bias unit's error",
            say("No weight leads into the bias unit, so its entry, the top one, is dropped."),
            replace(computed(delta, kept, relation=":="), working=(), shapes=shapes),
        )

    def accumulate(self, i: int) -> Step:
        one, total = self.on(i, i + 1), self.on(0, i + 1)
        before = self.on(0, i) if i else None
        blocks: list[Block] = [] if i else [say("Each accumulator ", Symbol("Delta"), " starts as zeros.")]
        for l in range(self.q.L, 0, -1):
            new = total.Delta(l)
            old = before.Delta(l) if before else replace(new, value=np.zeros_like(new.value))
            blocks.append(computed(new, old + one.outer_product(l), relation=":="))
        return step("Delta", "Add to the accumulators", *blocks)

    def remaining(self) -> Iterator[Step]:
        q, first = self.q, self.examples_worked + 1
        if first <= q.m:
            yield step(
                "remaining",
                f"Examples {first} to {q.m:,}" if first < q.m else f"Example {first}",
                say("The same steps add each remaining example to the accumulators."),
                Given(tuple(self.totals.Delta(l) for l in range(q.L, 0, -1)), is_answer=True),
            )

    def gradient(self, l: int) -> Step:
        q, t = self.q, self.q.trace
        total = self.outer_product(l) if q.m == 1 else self.totals.Delta(l)
        R = folded("R", {l: np.zeros_like(t.b[l])}, t.W, l)
        return step(
            f"dW{l}",
            f"Gradient of the weights into {q.layer(l)}",
            say(R, " is ", self.Theta(l), " with zeros in place of its biases.") if q.spec.l2 else None,
            computed(folded("D", t.db, t.dW, l), formulas.penalised(q, formulas.reduced(q, total), R)),
            self.why(l, "dW"),
        )

    def update(self, l: int, new: Trace) -> Step:
        q, t = self.q, self.q.trace
        moved = self.Theta(l) - q.rate * folded("D", t.db, t.dW, l)
        forms = [self.Theta(l) - q.rate * self.outer_product(l)] * (q.m == 1 and not q.spec.l2)
        update = computed(folded("Theta", new.b, new.W, l), *forms, moved, relation=":=")
        return step(f"W{l}", f"Update the weights into {q.layer(l)}", update)
