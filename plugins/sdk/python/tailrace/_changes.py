"""From the buffer that `batch.pack` gives, which wit/data.wit describes, to changes with natural values."""

import functools
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeAlias, get_args

from wit_world.imports import data

from ._table import Table
from ._values import ABSENT, READERS, Cell

Op: TypeAlias = Literal["read", "insert", "update", "delete", "truncate", "schema", "drop"]

Row: TypeAlias = dict[str, Any]
"""Column names to values, whose types follow the columns' kinds. A value that the log omitted is missing, not None."""

OPS: tuple[Op, ...] = get_args(Op)
ROW_OPS = OPS[:4]

_HEAD, _LENGTH = struct.Struct("<BQ").unpack_from, struct.Struct("<I").unpack_from
_NONE, _OMITTED = 2**32 - 1, 2**32 - 2
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class Change:
    op: Op
    schema: str
    table: str
    id: str
    """Rises, as text, in the order of delivery."""
    time: datetime | None
    """The commit time. A snapshot's rows have none."""
    key: Mapping[str, Any] | None
    """From before the change. The output's key is taken from its images."""
    before: Row | None
    """As full as the log makes it, which may be only the key, or nothing."""
    after: Row | None


@dataclass(slots=True)
class Packed:
    """A change as it came, with a cell for each column of its table."""

    op: Op
    table: int
    id: str
    time: int | None
    before: list[Cell] | None
    after: list[Cell] | None


class View:
    """How a table's changes are shown: under the name and the key of `shown`, and with these names for its columns."""

    def __init__(self, table: Table, shown: Table, names: Sequence[str | None]) -> None:
        self.table, self.shown = table, shown
        self.are_bytes = [column.kind == "bytes" for column in table.columns]
        self._readers = [(name, READERS.get(column.kind)) for name, column in zip(names, table.columns, strict=True)]

    def row(self, cells: list[Cell] | None) -> Row | None:
        if cells is None:
            return None
        return {
            name: read(cell) if read and isinstance(cell, str) else cell
            for (name, read), cell in zip(self._readers, cells, strict=False)
            if cell is not ABSENT and name is not None
        }

    def change(self, packed: Packed, before: Row | None, after: Row | None) -> Change:
        shown = self.shown
        key = key_of(shown.key, before, after) if shown.key and packed.op in ROW_OPS else None
        return Change(packed.op, shown.schema, shown.name, packed.id, _moment(packed.time), key, before, after)


def plain_view(table: Table) -> View:
    return View(table, table, [column.name for column in table.columns])


def key_of(names: Sequence[str], before: Row | None, after: Row | None) -> Row:
    key = {}
    for name in names:
        if before and name in before:
            key[name] = before[name]
        elif after and name in after:
            key[name] = after[name]
    return key


@functools.lru_cache(maxsize=1)
def _moment(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)


def unpack(batch: data.Batch, views: Mapping[int, View]) -> Iterator[Packed]:
    buffer, at = batch.pack(), 0
    for identity, time in zip(batch.ids(), batch.times(), strict=True):
        op, table = _HEAD(buffer, at)
        are_bytes = views[table].are_bytes
        before, at = _image(buffer, at + 9, are_bytes)
        after, at = _image(buffer, at, are_bytes)
        yield Packed(OPS[op], table, identity, time, before, after)


def _image(buffer: bytes, at: int, are_bytes: list[bool]) -> tuple[list[Cell] | None, int]:
    if _LENGTH(buffer, at)[0] == _NONE:
        return None, at + 4
    at += 4
    cells: list[Cell] = []
    for is_bytes in are_bytes:
        (size,) = _LENGTH(buffer, at)
        start = at = at + 4
        if size >= _OMITTED:
            cells.append(None if size == _NONE else ABSENT)
        else:
            at += size
            cells.append(buffer[start:at] if is_bytes else buffer[start:at].decode())
    return cells, at
