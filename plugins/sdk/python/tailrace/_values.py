"""Between the host's cells and natural values."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Final, TypeAlias

from wit_world.imports import data

from ._json import parse_json, to_json, to_text
from ._table import Column, Kind


class Absent(Enum):
    ABSENT = 0


ABSENT: Final = Absent.ABSENT

#: A value as the host holds it: bytes, or the text of the native format.
Cell: TypeAlias = str | bytes | Absent | None

_WHOLE = re.compile(r"(-?[0-9]{1,20})(?:\.0+)?")
_NUMBER = re.compile(r"-?(?:[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,4})?|Infinity)|NaN")
_DAY, _CLOCK = r"(?:[0-9]{4}|[+-][0-9]{6,})-[0-9]{2}-[0-9]{2}", r"[0-9]{2,3}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
#: The host takes any text for these kinds, and it would be a sink that fails on it.
_FORMS = {
    "date": re.compile(f"{_DAY}|-?infinity"),
    "time": re.compile(f"-?{_CLOCK}"),
    "datetime": re.compile(f"{_DAY}T{_CLOCK}|-?infinity"),
    "timestamp": re.compile(f"{_DAY}T{_CLOCK}Z|-?infinity"),
    "bits": re.compile("[01]*"),
    "uuid": re.compile("[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    "interval": re.compile("P[-0-9.YMWDTHS]+|-?infinity"),
}
_RANGES = {"integer": range(-(2**63), 2**63), "unsigned": range(2**64)}
_NULL, _OMITTED = data.Value_Null(), data.Value_Absent()


def _or_text(read: Callable[[str], object]) -> Callable[[str], object]:
    """What Python's types can't hold stays text: `infinity`, a zero date, a year past 9999."""

    def lenient(text: str) -> object:
        try:
            return read(text)
        except ValueError:
            return text

    return lenient


def _read_time(text: str) -> time | str:
    # Python would take 24:00:00 for the midnight before it, and MySQL's times go on to 838 hours.
    return time.fromisoformat(text) if text[2:3] == ":" and "00" <= text < "24" else text


#: The kinds whose cells are not their values.
READERS: dict[Kind, Callable[[str], object]] = {
    "boolean": lambda text: text == "true",
    "integer": int,
    "unsigned": int,
    "float32": float,
    "float64": float,
    "decimal": Decimal,
    "date": _or_text(date.fromisoformat),
    "time": _or_text(_read_time),
    "datetime": _or_text(datetime.fromisoformat),
    "timestamp": _or_text(datetime.fromisoformat),
    "json": parse_json,
    "array": parse_json,
}


def is_intact(document: object, cell: Cell) -> bool:
    """Whether the list or dict that was made of this cell still says the same. To `==`, 1 is `True` and `1.0`."""
    return isinstance(cell, str) and repr(document) == repr(parse_json(cell))


def to_cell(value: object, column: Column) -> Cell:
    """Checks all that the host would trap on, so that the fault is an exception with its row."""
    if value is None and column.nullable:
        return None
    if type(value) is str and column.kind == "text" and value.isascii():
        return value
    cell = _write(value, column.kind)
    if cell is None:
        what = "None, since it is not nullable" if value is None else f"this {type(value).__name__}"
        if isinstance(value, datetime) and column.kind == "datetime":
            what += ", which has a time zone; make the column a `timestamp`, or use `replace(tzinfo=None)`"
        raise TypeError(f"the {column.kind} column `{column.name}` can't hold {what}")
    return cell


def _write(value: object, kind: Kind) -> str | bytes | None:
    if kind == "json" or (kind == "array" and isinstance(value, (list, tuple))):
        return to_json(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value) if kind == "bytes" else None
    if kind == "timestamp" and isinstance(value, datetime) and value.tzinfo is None:
        # The sandbox's local time is UTC.
        value = value.replace(tzinfo=UTC)
    text = to_text(value)
    if text is None or kind in ("bytes", "array") or not _is_unicode(text):
        return None
    match kind:
        case "text":
            return text
        case "boolean":
            return text if text in ("true", "false") else None
        case "integer" | "unsigned":
            whole = _WHOLE.fullmatch(text)
            return whole[1] if whole and int(whole[1]) in _RANGES[kind] else None
        case "float32" | "float64":
            return text if _NUMBER.fullmatch(text) else None
        case "decimal":
            return to_text(Decimal(text)) if _NUMBER.fullmatch(text) else None
    if kind in _FORMS:
        return text if _FORMS[kind].fullmatch(text) else None
    return text


def _is_unicode(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore").decode() == text


def to_value(cell: Cell) -> data.Value:
    if isinstance(cell, str):
        return data.Value_Text(cell)
    if isinstance(cell, bytes):
        return data.Value_Bytes(cell)
    return _NULL if cell is None else _OMITTED
