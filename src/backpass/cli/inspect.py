"""`backpass inspect`: show how a file is read, or describe a model."""

from typing import Annotated, Any

import typer

from backpass.cli import reading
from backpass.cli.output import Format, FormatOption, print_held_out, print_json, print_rows
from backpass.cli.terminal import plain

MAX_CHARACTERS = 40
MAX_CLASSES_SHOWN = 8


@reading.with_flags(guessing=True)
def command(
    file: Annotated[
        str, typer.Argument(metavar="FILE|MODEL", help="A table, - for standard input, or a model.")
    ],
    target: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Check this column as the target.")
    ] = None,
    output_format: FormatOption = Format.text,
    **flags: Any,
) -> None:
    """Show how a table is read, column by column, or describe a model."""
    from backpass.storage.model_file import looks_like_model

    if looks_like_model(file) or file.lower().endswith(".safetensors"):
        result, show = _describe_model(file), _print_model
    else:
        result, show = _describe_table(file, reading.read_options(flags, targets=target)), _print_table
    (print_json if output_format is Format.json else show)(result)


def _describe_table(file: str, options: Any) -> dict[str, Any]:
    from backpass.tables.files.parts import Files
    from backpass.tables.matching import named
    from backpass.tables.stream import Stream
    from backpass.tables.summary import summarise, warnings

    with Stream(Files([file]), options, reading.tell) as stream:
        sample = stream.sample()
        schema, source = stream.guess(sample), sample.chunks[0].source
        stream.refuse_stand_ins(sample, schema.only(named(source, options.targets)))
        table = stream.table(sample, schema)
    if is_sample := sample.numbers is not None:
        reading.tell_of_sample("the columns' figures are", table.rows, sample.rows)
    for text in warnings(table):
        reading.tell(text)
    return {
        **({"rows": sample.rows, "sampled_rows": table.rows} if is_sample else {"rows": table.rows}),
        "columns": [summarise(column, table.values[column.name]) for column in table.columns],
    }


def _print_table(result: dict[str, Any]) -> None:
    print(f"{result['rows']:,} rows, {len(result['columns']):,} columns")
    lines = [(_short(c["name"]), c["kind"], f"{c['missing']:,}", _values(c)) for c in result["columns"]]
    print_rows([("column", "kind", "missing", "values"), *lines], right=[2])


def _describe_model(path: str) -> dict[str, Any]:
    from backpass.storage import model_file
    from backpass.tabular.description import describe

    record = model_file.read(path)
    with model_file.understood(path):
        return describe(record)


def _print_model(result: dict[str, Any]) -> None:
    lines = [("model", result["kind"])]
    lines += [("task", result["task"])] if "task" in result else []
    if target := result.get("target"):
        lines.append(("target", target if isinstance(target, str) else ", ".join(target)))
    if classes := result.get("classes"):
        listed = ", ".join(_short(str(label)) for label in classes[:MAX_CLASSES_SHOWN])
        more = ", ..." * (len(classes) > MAX_CLASSES_SHOWN)
        lines.append(("classes", f"{len(classes):,}: {listed}{more}"))
    lines += [("loss", result["loss"]), ("parameters", f"{result['parameters']:,}")]
    if "kinds" in result:
        lines.append(
            ("kinds", ", ".join(f"{plain(kind)} {share:.0%}" for kind, share in result["kinds"].items()))
        )
    for number, network in enumerate(result["networks"], 1):
        layers = "-".join(map(str, network["sizes"]))
        lines.append((f"network {number}", f"{layers} ({', '.join(network['activations'])})"))
    if "rows" in result:
        lines.append(("trained on", f"{result['rows']:,} rows, for {result['epochs']:,} epochs"))
    print_rows(lines)
    if result.get("columns"):
        used = [(_short(column["name"]), column["kind"]) for column in result["columns"]]
        unused = [(_short(name), f"not used: {why}") for name, why in result["left_out"].items()]
        print()
        print_rows([("column", "kind"), *used, *unused])
    if scores := result.get("metrics"):
        print()
        print_held_out(scores)


def _short(text: str) -> str:
    return plain(text[:MAX_CHARACTERS]) + "..." * (len(text) > MAX_CHARACTERS)


def _values(entry: dict[str, Any]) -> str:
    if "reason" in entry:
        return f"not used: {entry['reason']}"
    if "commonest" in entry:
        more = ", ..." * (entry["distinct"] > len(entry["commonest"]))
        return f"{entry['distinct']:,}: {', '.join(map(_short, entry['commonest']))}{more}"
    if entry["min"] is None:
        return f"{entry['distinct']:,} distinct" if "distinct" in entry else ""
    low, high = (f"{end:.10g}" if entry["kind"] == "number" else end for end in (entry["min"], entry["max"]))
    return f"{low} to {high} {plain(entry.get('unit', ''))}"
