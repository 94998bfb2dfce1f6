"""Bytes as text."""

import codecs
import math

from charset_normalizer import from_bytes

from kernscope.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_UNICODE_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decoded(name: object, raw: bytes, encoding: str | None) -> str:
    """The text, with plain line ends. A byte order mark outranks the named encoding."""
    if encoding is None or raw.startswith(_UNICODE_MARKS):
        # Tables are dense with symbols, so a reading is not judged by how much like prose it is.
        found = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf)
        text = min(found, key=lambda match: match.encoding == "cp1252", default=None)
        if text is None or "\0" in str(text):
            raise InputError(
                f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
                'encoding="utf-16-le", or its format with format=.'
            )
        return _plain_line_ends(str(text))
    try:
        return _plain_line_ends(raw.decode(encoding))
    except LookupError as error:
        raise InputError(f"There is no encoding named {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text. Leave out encoding=.") from error


def _plain_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    # Python's csv module doubles the carriage return on Windows, unless told not to.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
