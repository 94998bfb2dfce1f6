"""Bytes as text."""

import codecs
import math

from charset_normalizer import from_bytes

from kernscope.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MOST_NULS = 0.1
"""Fixed-width exports pad with a few. A greater share means binary data or unmarked UTF-16."""
_UNICODE_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decoded(name: object, raw: bytes, encoding: str | None) -> str:
    """The text, with plain line ends and no NULs. A byte order mark outranks the named encoding."""
    if encoding is None or raw.startswith(_UNICODE_MARKS):
        # Tables are dense with symbols, so a reading is not judged by how much like prose it is.
        found = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf)
        text = min(found, key=lambda match: match.encoding == "cp1252", default=None)
        if text is None or str(text).count("\0") > _MOST_NULS * len(str(text)):
            raise InputError(
                f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
                'encoding="utf-16-le", or its format with format=.'
            )
        return _plain(str(text))
    try:
        return _plain(raw.decode(encoding))
    except LookupError as error:
        raise InputError(f"There is no encoding named {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text. Leave out encoding=.") from error


def _plain(text: str) -> str:
    # Python's csv module doubles the carriage return on Windows, unless told not to.
    return text.replace("\0", "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
