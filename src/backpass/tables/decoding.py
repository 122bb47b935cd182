"""Bytes in any encoding to UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from backpass.errors import InputError, require

ENCODINGS = ["utf-8", "cp1252"]
_NOT_A_TABLE = re.compile(r'\s*(\[\s*)?\{\s*"|\s*<(!doctype|html|\?xml)|%PDF-', re.IGNORECASE)
_FORMATS = "CSV, TSV, text separated by spaces, Parquet or xlsx"


def utf8(data: bytes, encoding: str | None) -> bytes:
    from bs4.dammit import UnicodeDammit

    require(data, "the file is empty")
    named = [encoding] if encoding else []
    decoded = UnicodeDammit(data, known_definite_encodings=named, user_encodings=ENCODINGS)
    if encoding and not (
        decoded.tried_encodings[0][0] == decoded.original_encoding == decoded.find_codec(encoding)
    ):
        raise _unreadable(encoding)
    text = decoded.unicode_markup or ""
    _check_start(text[:4096])
    unchanged = decoded.original_encoding == "utf-8" and not decoded.contains_replacement_characters
    return decoded.markup if unchanged else text.encode(errors="replace")


def utf8_blocks(blocks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """As `utf8`, for a file that is never whole in memory. The first block that is not ASCII decides."""
    from bs4.dammit import EncodingDetector

    first = next(blocks, b"")
    require(first, "the file is empty")
    first, marked = EncodingDetector.strip_byte_order_mark(first)
    encoding, decoder, line = marked or encoding, None, 1
    for number, block in enumerate(chain([first], blocks, [b""])):
        if encoding or not block.isascii():
            encoding = encoding or _likely_encoding(block)
            try:
                b"a".decode(encoding, "ignore")  # refuses a codec that is not for text
                decoder = decoder or codecs.getincrementaldecoder(encoding)()
                block = decoder.decode(block, final=not block).encode(errors="replace")
            except UnicodeDecodeError as error:
                _check_start(first[:4096].decode(encoding, "replace"))
                line += error.object.count(b"\n", 0, error.start)
                raise InputError(
                    f"line {line} is not in the encoding {encoding!r}: correct it, or pass --encoding"
                ) from None
            except (LookupError, UnicodeError):
                raise _unreadable(encoding) from None
        if not number:
            _check_start(block[:16384].decode(errors="ignore")[:4096])
        line += block.count(b"\n")
        yield block


def _likely_encoding(block: bytes) -> str:
    try:
        codecs.utf_8_decode(block, "strict", False)
    except UnicodeDecodeError:
        return ENCODINGS[1]
    return ENCODINGS[0]


def _unreadable(encoding: str) -> InputError:
    return InputError(f"the file cannot be read in the encoding {encoding!r}: check that name")


def _check_start(start: str) -> None:
    is_binary = len(re.findall(r"[\0-\x08]", start)) > 0.01 * len(start) + 4
    require(not is_binary and not _NOT_A_TABLE.match(start), f"this is not a table: give {_FORMATS}")
