"""Bytes to UTF-8."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain

from backpass.errors import InputError, require

_NOT_A_TABLE = re.compile(r'\s*(\[\s*)?\{\s*"|\s*<(!doctype|html|\?xml)|%PDF-', re.IGNORECASE)
_FORMATS = "CSV, TSV, text separated by spaces, Parquet or xlsx"
_AS_WINDOWS = "backpass.cp1252"  # each byte that is not UTF-8 is Windows-1252, and changes no other
codecs.register_error(_AS_WINDOWS, lambda e: (e.object[e.start : e.end].decode("cp1252", "replace"), e.end))  # type: ignore[union-attr]


def utf8(blocks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    first, line = next(blocks, b""), 1
    require(first, "the file is empty")
    name, errors = (encoding, "strict") if encoding else (json.detect_encoding(first), _AS_WINDOWS)
    try:
        _check_start(first[:16384].decode(name, "replace").removeprefix("\ufeff")[:4096])
        for text in codecs.iterdecode(chain([first], blocks), name, errors):
            yield (text.removeprefix("\ufeff") if line == 1 else text).encode(errors="replace")
            line += text.count("\n") if encoding else 1
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"line {line} is not in the encoding {name!r}: check --encoding") from None
    except LookupError, UnicodeError:
        raise InputError(f"the file cannot be read in the encoding {name!r}: check that name") from None


def _check_start(start: str) -> None:
    is_binary = len(re.findall(r"[\0-\x08\ue000-\uf8ff]", start)) > 0.01 * len(start) + 4
    require(not is_binary and not _NOT_A_TABLE.match(start), f"this is not a table: give {_FORMATS}")
