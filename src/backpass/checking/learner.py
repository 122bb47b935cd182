"""Loading and calling a learner's function, whatever it does."""

import inspect
import io
import os
import re
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from backpass.checking.quantities import Quantity, Values, dimensions
from backpass.errors import InputError, require, unknown
from backpass.explain.spec import Spec

CONTRACT = "gradients(W, b, X, Y, l2) -> (dW, db), or gradients(Theta, X, Y, l2) -> a list; l2 is optional"
PENALTY_NAME = re.compile(r"_*(l_?2|la?mb?d?a?(_|$)|reg|λ|penalty|weight_decay)", re.IGNORECASE)
LONGEST_MESSAGE = 300


class Unusable(Exception):
    """A call gave no gradients to compare. The first argument says why, and any others add detail."""


class Outcome(NamedTuple):
    """What came of one call."""

    gradients: Values  # in backward order; a db that is any kind of vector is made a column
    misshapen: dict[Quantity, str]  # a sentence for each wrong shape
    changed: list[str]  # the arguments that it wrote to
    notes: list[str]


@dataclass(frozen=True)
class Learner:
    """A function with one way to call it: in Theta or layer form, and with l2 by position, name or not."""

    function: Callable[..., Any]
    theta: bool
    takes_l2: bool
    l2_keyword: str | None = None

    def __call__(self, spec: Spec) -> Outcome:
        """Its gradients for the spec, from copies of the spec's arrays."""
        arguments, before = self._arguments(spec), self._arguments(spec)
        keywords = {self.l2_keyword: spec.l2} if self.l2_keyword else {}
        l2 = [spec.l2] if self.takes_l2 and not keywords else []
        try:
            with _hushed() as printed:
                result = self.function(*arguments.values(), *l2, **keywords)
        except (Exception, SystemExit) as error:
            shapes = "; ".join(f"{name} {_shapes(value)}" for name, value in before.items())
            given = f"It was given {shapes}" + f"; l2 = {spec.l2:g}" * self.takes_l2
            raise Unusable(f"It raised {_described(error, self.function)}", f"{given}.") from error
        outcome = Outcome({}, {}, [name for name in before if not _same(before[name], arguments[name])], [])
        if printed.tell():
            outcome.notes.append("What the function prints is hidden, as it is called several times.")
        (_read_theta if self.theta else _read_layers)(result, spec, outcome)
        return outcome

    def _arguments(self, spec: Spec) -> dict[str, Any]:
        examples = {"X": spec.X.copy(), "Y": spec.Y.copy()}
        if self.theta:
            return {"Theta": [np.hstack(pair) for pair in zip(spec.b, spec.W, strict=True)]} | examples
        return {"W": [W.copy() for W in spec.W], "b": [b.copy() for b in spec.b]} | examples


def learners(function: Callable[..., Any]) -> list[Learner]:
    """The ways in which the function's signature lets it be called, the likeliest first."""
    require(callable(function), f"check needs a function, not {type(function).__name__}: {CONTRACT}")
    try:
        signature = inspect.signature(function)
    except ValueError:  # a compiled function may have none
        signature = inspect.signature(lambda *arguments: None)
    parameters = list(signature.parameters.values())
    names = [p.name.casefold() for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    forms = [names.index("x") == 1] if "x" in names[1:3] else [False, True]
    if len(forms) > 1 and names and ("theta" in names[0] or any(map(PENALTY_NAME.match, names[3:4]))):
        forms = [True]
    found = []
    for theta in forms:
        count = 3 if theta else 4
        rest = [p for p in parameters[count:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        keyword = next((p.name for p in rest if PENALTY_NAME.match(p.name)), None)
        # Another setting with a default, such as a learning rate, is not the place for l2.
        setting = rest and rest[0].default is not rest[0].empty and repr(rest[0].default) not in ("0", "0.0")
        ways = [(True, keyword)] if keyword else [(False, None)] if setting else [(True, None), (False, None)]
        for takes_l2, name in ways:
            try:
                signature.bind(*range(count + (takes_l2 and not name)), **({name: 0} if name else {}))
            except TypeError:
                continue
            found.append(Learner(function, theta, takes_l2, name))
    require(found, f"the function takes ({', '.join(signature.parameters)}), but check calls {CONTRACT}")
    return found


@contextmanager
def loaded(path: str | os.PathLike[str], name: str) -> Iterator[Callable[..., Any]]:
    """The function `name` of a Python file, run as a module that can import the files beside it."""
    file = Path(path)
    require(not file.is_dir(), f"{path} is a folder: give the Python file that defines {name}")
    file.open("rb").close()  # a file that cannot be read is not the learner's exception
    before = sys.path[:], sys.argv[:]
    sys.path.insert(0, str(file.resolve().parent))
    del sys.argv[1:]  # our options are not meant for the file's own argument parser
    try:
        try:
            with _hushed():
                namespace = runpy.run_path(str(file), run_name="learner")
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{path} could not be run: it raised {_described(error, str(file))}\n"
                'Correct that, or put the lines that are not definitions under if __name__ == "__main__":'
            ) from None
        if not callable(namespace.get(name)):
            own = [k for k, v in namespace.items() if inspect.isfunction(v) and v.__module__ == "learner"]
            require(own, f"{path} defines no function: write {CONTRACT}")
            raise InputError(f"{path}: {unknown('function', name, own)} (--function names it)")
        yield namespace[name]
    finally:
        sys.path[:], sys.argv[:] = before


@contextmanager
def _hushed() -> Iterator[io.StringIO]:
    printed = io.StringIO()
    with (
        redirect_stdout(printed),
        redirect_stderr(printed),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter("ignore")
        yield printed


def _described(error: BaseException, source: Any) -> str:
    """The error with the last line of the learner's own file (or function's file) that led to it."""
    if not isinstance(source, str):
        source = getattr(getattr(inspect.unwrap(source), "__code__", None), "co_filename", None)
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == source] or frames[:1]
    message, (line, code) = str(error), (own[-1].lineno, own[-1].line) if own else (None, None)
    if isinstance(error, SyntaxError) and error.filename == source:
        message, line, code = error.msg, error.lineno, (error.text or "").strip()
    text = type(error).__name__ + f" at line {line}" * bool(line)
    text += f": {' '.join(message.split())[:LONGEST_MESSAGE]}" * bool(message)
    return text + (f"\n    {code[:LONGEST_MESSAGE]}" if code else "")


def _shapes(value: Any) -> str:
    return ", ".join(dimensions(array.shape) for array in (value if isinstance(value, list) else [value]))


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, list):
        return len(before) == len(after) and all(map(_same, before, after, strict=True))
    return np.array_equal(before, after)


def _without_cost(result: Any) -> Any:
    """The courses' functions return the cost beside the gradients."""
    if not isinstance(result, tuple) or len(result) < 2:
        return result
    for cost, rest in (result[0], result[1:]), (result[-1], result[:-1]):
        if isinstance(cost, float | np.floating) or getattr(cost, "shape", None) == ():
            return rest[0] if len(rest) == 1 else rest
    return result


def _read_layers(result: Any, spec: Spec, outcome: Outcome) -> None:
    result, L = _without_cost(result), len(spec.W)
    if isinstance(result, Mapping) and "dW1" in result:  # the course's `grads`
        result = [[result[f"{k}{l}"] for l in range(1, L + 1) if f"{k}{l}" in result] for k in ("dW", "db")]
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Unusable(f"It returned {_kind(result)}, where a pair of lists, (dW, db), was expected.")
    dW, db = _arrays(result[0], "dW", L), _arrays(result[1], "db", L)
    for l, weights, biases in reversed(list(zip(range(1, L + 1), dW, db, strict=True))):
        units, inputs = spec.W[l - 1].shape
        if weights.shape != (units, inputs):
            outcome.misshapen[Quantity("dW", l)] = _misshapen(f"dW{l}", weights, f"W{l}", (units, inputs))
        column = biases.reshape(-1, 1) if biases.size == max(biases.shape, default=1) else biases
        if column.shape != (units, 1):
            outcome.misshapen[Quantity("db", l)] = _misshapen(f"db{l}", biases, f"b{l}", (units, 1))
        elif biases.shape != column.shape and units > 1:
            outcome.notes.append(
                "db is not a column, and was read as one. In b - rate * db it would broadcast to a square: "
                "sum with keepdims=True."
            )
        outcome.gradients.update({Quantity("dW", l): weights, Quantity("db", l): column})


def _read_theta(result: Any, spec: Spec, outcome: Outcome) -> None:
    matrices = _arrays(_without_cost(result), "gradients", len(spec.W))
    for l, D in reversed(list(enumerate(matrices, 1))):
        units, inputs = spec.W[l - 1].shape
        if units == 1 and D.ndim == 1:
            D = D[None]
        if D.shape != (units, inputs + 1):
            sentence = _misshapen(f"The gradient of Theta({l})", D, f"Theta({l})", (units, inputs + 1))
            outcome.misshapen[Quantity("dW", l)] = sentence
        D = np.atleast_2d(D)
        outcome.gradients.update({Quantity("dW", l): D[:, 1:], Quantity("db", l): D[:, :1]})


def _misshapen(name: str, array: np.ndarray, like: str, shape: tuple[int, int]) -> str:
    return f"{name} is {dimensions(array.shape)}, but it must be {dimensions(shape)}, like {like}."


def _arrays(result: Any, name: str, L: int) -> list[np.ndarray]:
    """A copy of each layer's array, since the function may write to the same ones in its next call."""
    if isinstance(result, np.ndarray) and (result.ndim == 3 or result.dtype == object):
        result = list(np.atleast_1d(result))
    if not isinstance(result, tuple | list) or len(result) != L:
        raise Unusable(
            f"It returned {_kind(result)} for {name}, where a list of {L} arrays, one a layer, was expected."
        )
    arrays = []
    for l, entry in enumerate(result, 1):
        try:
            array = np.asarray(entry)
        except Exception:  # ragged lists, or another library's tensor that refuses to convert
            array = np.array(None)
        if array.dtype.kind not in "fiu" or not array.size:
            raise Unusable(
                f"In {name}, layer {l} has {_kind(entry)}, where an array of numbers was expected."
            )
        arrays.append(array.astype(float))
    return arrays


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"one {value.dtype} array ({dimensions(value.shape)})"
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return "None" if value is None else f"a {type(value).__name__}{size}"
