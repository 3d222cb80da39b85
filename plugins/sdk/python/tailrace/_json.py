"""JSON that loses no digit, with values in the forms that tailrace's native format gives them."""

import base64
import dataclasses
import json
import math
import sys
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from json.encoder import encode_basestring
from typing import Any
from uuid import UUID

#: More than any database holds. Written out, a larger exponent would take the plugin's time and memory.
_MOST_DIGITS = 200_000
# Python's own limit is 4,300, and `jsonb` writes 1e5000 out.
sys.set_int_max_str_digits(_MOST_DIGITS)


class _Spelled(float):
    """A number that is written again as its document had it: `12.50`, or with more digits than a float holds."""

    __slots__ = ("text",)
    text: str

    def __repr__(self) -> str:
        return self.text


def _read_number(text: str) -> float:
    number = float(text)
    if repr(number) == text:
        return number
    spelled = _Spelled(number)
    spelled.text = text
    return spelled


_DECODER = json.JSONDecoder(parse_float=_read_number)


def parse_json(text: str) -> Any:
    return _DECODER.decode(text)


def to_json(value: object) -> str:
    """`json.dumps` for all that a row can hold, and for dataclasses such as `Change`.

    As in the native format, a `Decimal` is a string, a date or a time is ISO 8601, and `bytes` are base64.
    """
    text = _write(value)
    # A document can hold half a surrogate pair, but only as an escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _write(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if value is None:
        return "null"
    if isinstance(value, int):
        return "true" if value is True else "false" if value is False else int.__repr__(value)
    if isinstance(value, dict):
        return "{" + ",".join([f"{_write_key(key)}:{_write(inner)}" for key, inner in value.items()]) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([_write(inner) for inner in value]) + "]"
    if isinstance(value, _Spelled):
        return value.text
    if isinstance(value, float) and math.isfinite(value):
        return float.__repr__(value)
    text = to_text(value)
    return _write(_plain(value)) if text is None else encode_basestring(text)


def _write_key(key: object) -> str:
    text = to_text(key)
    if text is None:
        raise TypeError(f"a key in JSON can't be {type(key).__name__}")
    return encode_basestring(text)


def _plain(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"JSON can't hold {type(value).__name__}")


def to_text(value: object) -> str | None:
    """A single value as the native format has it, without quotes. `None` for any other."""
    match value:
        case str():
            return str.__str__(value)
        case bool():
            return "true" if value else "false"
        case int():
            return int.__repr__(value)
        case float():
            return repr(value) if math.isfinite(value) or isinstance(value, _Spelled) else str(Decimal(value))
        case Decimal():
            return format(value, "f") if abs(value.adjusted()) <= _MOST_DIGITS else None
        case datetime() if value.utcoffset() is not None:
            return _trimmed(value.astimezone(UTC).replace(tzinfo=None)) + "Z"
        case datetime() | time() if value.tzinfo is None:
            return _trimmed(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"PT{Decimal(value // timedelta(microseconds=1)).scaleb(-6).normalize():f}S"
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case UUID():
            return str(value)
    return None


def _trimmed(moment: datetime | time) -> str:
    return moment.isoformat().rstrip("0") if moment.microsecond else moment.isoformat()
