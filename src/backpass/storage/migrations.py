"""Files of an earlier format, as records of the present one. Only a table model's layout has changed."""

from typing import Any

import numpy as np

_RENAMED = {".ramps": ".segments", ".statistics": ".means"}


def table_from_format_1(
    old: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    encoding, target, estimator = old["encoding"], dict(old["target"]), old["estimator"]
    names = estimator["names"]
    if encoding is not None:
        columns = encoding["columns"]
        values = {number["column"]: number for number in encoding["numbers"] if number["part"] == "value"}
        levels = {category["column"]: category["levels"] for category in encoding["categories"]}
        first, numbered = columns[0], {*(column["name"] for column in columns), *old["summary"]["left_out"]}
        names = names or sorted(numbered, key=lambda name: (len(name), name))
        schema = {
            "columns": [_column(c, values.get(c["name"]), levels.get(c["name"], [])) for c in columns],
            "named": first["named"],
            "width": first["width"],
            "omissible": [] if first["target_position"] is None else [[first["target_position"]]],
        }
        encoding = {"schema": schema, "numbers": encoding["numbers"], "categories": encoding["categories"]}
        encoding |= {"texts": {}, "has_plain": False}
    column = target.pop("column")
    target["columns"] = [_column(column, None, [])] if column else _unnamed_columns(target)
    members, summary = old["members"], old["summary"] | {"kinds": {"mixed": 1.0}}
    details = {"encoding": encoding, "target": target, "members": members, "summary": summary}
    details["shares"] = [1 / len(members) for _ in members]
    renamed = {}
    for name, array in arrays.items():
        owner, dot, field = name.rpartition(".")
        renamed[owner + _RENAMED.get(dot + field, dot + field)] = array
    return details | {"usage": estimator | {"names": names}}, renamed


def _column(old: dict[str, Any], scaling: dict[str, Any] | None, levels: list[str | None]) -> dict[str, Any]:
    form = {"kind": old["kind"]}
    if old["kind"] == "number":
        form |= {
            "decimal": old["decimal"],
            "grouped": old["grouped"],
            "units": [old["unit"]] * bool(old["unit"]),
        }
        if scaling:  # format 1 kept no sizes, so these are estimates
            typical = abs(scaling["fill"]) or scaling["spread"]
            form |= {"typical": typical, "largest": min(typical + scaling["spread"], 1e308)}
    elif old["kind"] == "date":
        form |= {"order": old["date_order"], "first_year": 1969, "zone": "UTC"}
    elif old["kind"] == "category":
        form |= {"cased": old["cased"], "has_total": any(str(level).lower() == "total" for level in levels)}
    markers = [old["missing"], old["not_missing"]]
    return {"name": old["name"], "form": form, "position": old["position"], "markers": markers}


def _unnamed_columns(target: dict[str, Any]) -> list[dict[str, Any]]:
    """How to read a y that Python was given."""
    if target["task"] != "classification":
        return [{"name": f"y{j + 1} ", "form": {"kind": "number"}} for j in range(len(target["constant"]))]
    labels = target["classes"]["values"]
    if not any(isinstance(label, str | bool) for label in labels):
        return [{"name": "y ", "form": {"kind": "number"}}]
    cased = len({str(label).casefold() for label in labels}) < len(labels)
    return [
        {"name": "y ", "form": {"kind": "category", "cased": cased}, "markers": [[], list(map(str, labels))]}
    ]
