"""The model file: one safetensors file whose single metadata key holds JSON. See docs/model-format.md."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from backpass.errors import InputError, require
from backpass.files import replacing
from backpass.storage import migrations

FORMAT = 2
KEY = "backpass"  # the only one, since safetensors writes several in a random order
DTYPES = ("F32", "F64")
MAX_HEADER_BYTES = 100_000_000  # safetensors reads no more
ENTRY_BYTES = 150  # of the header, at most, for a tensor's name, type, shape and place
LONGEST_CAUSE = 300  # characters of a message, which may quote the file


@dataclass(frozen=True)
class Record:
    """A model as plain data."""

    kind: str
    details: dict[str, Any]  # JSON
    arrays: dict[str, np.ndarray]


def _text(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def _checksum(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(_text(document).encode())
    for name, array in sorted(arrays.items()):
        digest.update(_text([name, array.dtype.name, array.shape]).encode())
        digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).data)
    return digest.hexdigest()


def write(record: Record, path: str | os.PathLike[str]) -> None:
    # safetensors would save a strided array wrongly, and without a word.
    arrays = {name: np.ascontiguousarray(array) for name, array in record.arrays.items()}
    document = {"format": FORMAT, "kind": record.kind, "model": record.details}
    metadata = {KEY: _text(document | {"sha256": _checksum(document, arrays)})}
    too_large = f"a model file's header holds {MAX_HEADER_BYTES:,} bytes: use fewer columns or categories"
    require(len(_text(metadata)) + ENTRY_BYTES * len(arrays) <= MAX_HEADER_BYTES, too_large)
    with replacing(path) as stream:
        stream.write(safetensors.numpy.save(arrays, metadata))


def looks_like_model(path: str | os.PathLike[str]) -> bool:
    """Whether a file starts as safetensors does: a 64-bit length, then JSON."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return stream.read(9)[4:] == b"\0\0\0\0{"


def read(path: str | os.PathLike[str]) -> Record:
    Path(path).open("rb").close()  # for the system's own word on a missing or unreadable file
    if not looks_like_model(path):
        raise InputError(f"{path} is not a backpass model: it is not a safetensors file")
    with understood(path), safetensors.safe_open(path, "numpy") as file:
        if KEY not in (metadata := file.metadata() or {}):
            raise Refusal(f"{path} is a safetensors file, but not one that backpass saved")
        document = json.loads(metadata[KEY])
        require(type(document["format"]) is int and document["format"] >= 1, "its format is unknown")
        if document["format"] > FORMAT:
            raise Refusal(
                f"{path} has format {document['format']}, and this backpass reads up to {FORMAT}: "
                "upgrade backpass"
            )
        names = file.keys()
        if any(file.get_slice(name).get_dtype() not in DTYPES for name in names):
            raise ValueError("it holds numbers of a type that backpass does not write")
        arrays = {name: file.get_tensor(name) for name in names}
        if document.pop("sha256") != _checksum(document, arrays):
            raise ValueError("its checksum does not match")
        if (document["format"], document["kind"]) == (1, "table"):
            return Record("table", *migrations.table_from_format_1(document["model"], arrays))
        return Record(document["kind"], document["model"], arrays)


class Refusal(InputError):
    """A file that is whole, but is not for this program."""


@contextmanager
def understood(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report any failure to make sense of a file's contents as damage to the file."""
    try:
        yield
    except Refusal, MemoryError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        msgspec.ValidationError,
        safetensors.SafetensorError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is cut short, damaged or altered: {cause!s:.{LONGEST_CAUSE}}") from None
