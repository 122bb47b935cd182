"""`backpass check`: name the mistake in a function or in a calculation by hand."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from backpass.cli.output import Format, FormatOption, print_json
from backpass.cli.sizes import layer_sizes
from backpass.cli.terminal import plain
from backpass.errors import require


def command(
    path: Annotated[
        Path, Argument(metavar="FILE.py|SPEC", help="Your backpropagation, or a network in JSON or TOML.")
    ],
    function: Annotated[
        str | None, Option(metavar="NAME", help="The function of FILE.py to check. Default: gradients.")
    ] = None,
    activations: Annotated[
        str | None, Option(metavar="NAMES", help="One for all layers, or one a layer. Default: sigmoid.")
    ] = None,
    loss: Annotated[str | None, Option(metavar="NAME", help="Default: cross_entropy.")] = None,
    layers: Annotated[
        str | None, Option(metavar="SIZES", help="For code written for one shape, as in 3,3,1.")
    ] = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="Mark these answers to the SPEC, worked by hand.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the numbers that are tried.")] = 0,
    output_format: FormatOption = Format.text,
) -> None:
    """Name the mistake in your own backpropagation.

    FILE.py is run, and its gradients(W, b, X, Y, l2) or gradients(Theta, X, Y, l2) is checked. A SPEC without
    --answers is compared with finite differences. The exit status is 0 only if nothing is wrong.
    """
    from backpass import checking
    from backpass.explain.spec import read_spec

    require(seed >= 0, f"--seed must be 0 or more, not {seed}")
    require(
        path.suffix != ".ipynb", f"{path} is a notebook: call backpass.check(gradients) in one of its cells"
    )
    if path.suffix.lower() == ".py":
        require(not answers, f"--answers marks a calculation on a SPEC, but {path} is a Python file")
        options = _options(activations, loss, layers)
        with checking.loaded(path, function or "gradients") as gradients:
            report = checking.check(gradients, seed=seed, **options)
    else:
        for_code = {"function": function, "activations": activations, "loss": loss, "layers": layers}
        for option, value in for_code.items():
            require(value is None, f"--{option} is for a Python file, but {path} is read as a SPEC: drop it")
        spec = read_spec(path)
        if answers:
            report = checking.check_answers(spec, checking.read_answers(answers, spec))
        else:
            report = checking.check_differences(spec, seed)
    if output_format is Format.json:
        print_json(report.to_dict())
    else:
        print(*map(plain, str(report).split("\n")), sep="\n")
    raise Exit(0 if report.ok else 1)


def _options(activations: str | None, loss: str | None, layers: str | None) -> dict[str, Any]:
    """The options that were given, as `check` takes them."""
    options: dict[str, Any] = {} if loss is None else {"loss": loss}
    if activations is not None:
        options["activations"] = activations.split(",") if "," in activations else activations
    if layers is not None:
        options["layers"] = layer_sizes(layers)
    return options
