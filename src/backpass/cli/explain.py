"""`backpass explain`: every number of one round of gradient descent."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from backpass.cli.output import check_outputs
from backpass.cli.sizes import layer_sizes
from backpass.cli.terminal import note
from backpass.errors import InputError, require
from backpass.files import replacing


def command(
    path: Annotated[
        Path | None,
        Argument(metavar="SPEC|MODEL", help="A network in JSON or TOML, or a model. Default: an exercise."),
    ] = None,
    notation: Annotated[
        str | None,
        Option(metavar="theta|layer|index", help="Default: layer for a SPEC with W and b, and else theta."),
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="text|markdown|latex|html|json", help="Default: by the output's suffix, or text."),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to a file.")] = None,
    digits: Annotated[int, Option(metavar="N", help="Decimals to show.")] = 4,
    derive: Annotated[
        bool, Option("--derive", help="Derive each backward formula by the chain rule.")
    ] = False,
    symbolic: Annotated[bool, Option("--symbolic", help="Show only formulas and shapes.")] = False,
    blank: Annotated[bool, Option("--blank", help="Leave the answers out.")] = False,
    weight: Annotated[
        str | None, Option(metavar="NAME", help='Follow one gradient back from the cost, as in "W1[2,3]".')
    ] = None,
    after: Annotated[int, Option(metavar="N", help="Take N steps of gradient descent first.")] = 0,
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="In place of the SPEC's, or an exercise's 0.5.")
    ] = None,
    l2: Annotated[
        float | None, Option(metavar="LAMBDA", help="In place of the SPEC's, or an exercise's 0.")
    ] = None,
    layers: Annotated[
        str | None, Option(metavar="SIZES", help="An exercise's sizes. Default: 3,3,1.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Chooses an exercise's numbers. Default: 0.")
    ] = None,
    activations: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="An exercise's: one for all, hidden,output, or one a layer. Default: sigmoid.",
        ),
    ] = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help="An exercise's. Default: one that suits.")
    ] = None,
    examples: Annotated[int | None, Option(metavar="N", help="How many an exercise has. Default: 1.")] = None,
    save_spec: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the network as a JSON SPEC.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="For a MODEL: a table with the target.")] = None,
    row: Annotated[int, Option(metavar="N", help="The row of that table.")] = 1,
    target: Annotated[
        str | None, Option(metavar="COL", help="Its target, if the MODEL does not know.")
    ] = None,
) -> None:
    """Show every number of a forward pass, backpropagation and an update."""
    from backpass.explain.exercise import exercise
    from backpass.explain.explanation import as_json, explain
    from backpass.explain.spec import document_of, read_document, spec_of
    from backpass.storage.model_file import looks_like_model

    require(str(save_spec) != "-", "the explanation goes to stdout: give --save-spec a file's name")
    check_outputs({"--output": output, "--save-spec": save_spec}, {"SPEC": path, "--data": data})
    recipe = _given(layers=layers, seed=seed, activations=activations, loss=loss, examples=examples)
    if path:
        for option in recipe:
            raise InputError(f"--{option} is for making an exercise: drop it, or drop {path}")
    if path and looks_like_model(path):
        from backpass.cli.model_rows import spec_of_row

        if data is None:
            raise InputError(f"{path} is a trained model: give it a row to work on with --data FILE")
        spec, usual = spec_of_row(path, data, row, target), "layer"
    elif data:
        raise InputError("--data is for a trained model: name its file in place of the SPEC")
    elif path:
        document = read_document(path)
        spec, usual = spec_of(document, source=path), "theta" if "Theta" in document else "layer"
    else:
        spec, usual = exercise(**_listed(recipe)), "theta"
    explanation = explain(
        replace(spec, **_given(learning_rate=learning_rate, l2=l2)),
        notation=notation or usual,
        digits=digits,
        derive=derive,
        symbolic=symbolic,
        blank=blank,
        weight=weight,
        after=after,
    )
    if output and str(output) != "-":
        explanation.save(output, format)
        note(f"wrote {output}")
    else:
        # UTF-8 whatever the locale, as a redirected page or a Greek letter needs.
        sys.stdout.buffer.write(explanation.render(format or "text").encode())
        sys.stdout.flush()
    if save_spec:
        with replacing(save_spec) as stream:
            stream.write(as_json(document_of(explanation.round.spec)).encode())
        note(f"wrote {save_spec}")


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _listed(recipe: dict[str, Any]) -> dict[str, Any]:
    """The options as `exercise` takes them."""
    listed = dict(recipe)
    if "activations" in listed:
        listed["activations"] = listed["activations"].split(",")
    if (layers := listed.pop("layers", None)) is not None:
        listed["sizes"] = layer_sizes(layers)
    return listed
