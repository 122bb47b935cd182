"""`backpass export`: a model as an ONNX file."""

from pathlib import Path
from typing import Annotated

from typer import Option

from backpass.cli import reading
from backpass.cli.output import check_outputs
from backpass.cli.terminal import note, plain
from backpass.errors import require


def command(
    model_path: reading.Model,
    output: Annotated[Path, Option("--output", "-o", metavar="X.onnx", help="Where to write it.")],
) -> None:
    """Write a model as ONNX, with its encoding and all its networks."""
    from backpass.export.graphs import graph_of
    from backpass.storage import model_file

    require(str(output) != "-", "ONNX is not text: give --output a file's name")
    check_outputs({"--output": output}, {"MODEL": model_path})
    record = model_file.read(model_path)
    with model_file.understood(model_path):
        graph = graph_of(record)
    graph.write(output)
    note(f"saved {plain(output)}")
