"""A batch, as a sink's `write` and a transform's `apply` get it."""

import builtins
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeAlias, get_args

from wit_world.imports import data

from ._changes import ROW_OPS, Change, Packed, View, unpack
from ._failures import OF_THE_CALL, Fatal, reason_to_reject
from ._host import sendable

Format: TypeAlias = Literal["native", "pretty", "debezium", "debezium-schema", "maxwell"]


class Batch:
    """Changes to any number of tables, in commit order. They stay in the host until they are asked for."""

    def __init__(self, raw: data.Batch, views: Mapping[int, View]) -> None:
        self._raw: data.Batch | None = raw
        self._length = raw.len()
        # Copied, since a kept batch outlives its tables' shapes.
        self._views = {table: views[table] for table in raw.tables()}
        self._changes: list[Change] | None = None
        self._indexes: dict[str, int] | None = None
        self._in_hand: Change | None = None
        self._is_kept = False
        self.tables = [view.table for view in self._views.values()]
        """Those that have changes here, as they came in."""

    @property
    def raw(self) -> data.Batch:
        """The `batch` of wit/data.wit, for the column calls."""
        if self._raw is None:
            raise RuntimeError("this batch is gone; a sink's `batch.keep()` keeps one until the next flush")
        return self._raw

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Change]:
        for change in self.changes():
            self._in_hand = change
            yield change
        self._in_hand = None

    def changes(self) -> list[Change]:
        """All of them, also those without a row: `schema`, `truncate` and `drop`."""
        if self._changes is None:
            self._changes = [self._decode(packed) for packed in unpack(self.raw, self._views)]
        return list(self._changes)

    def _decode(self, packed: Packed) -> Change:
        view = self._views[packed.table]
        return view.change(packed, view.row(packed.before), view.row(packed.after))

    def for_each(self, work: Callable[[Change], object]) -> None:
        """Calls the function for each change in turn. A row on which it raises is rejected, and the rest go on."""
        # Its body would never run, and a sink would acknowledge what it has not written.
        if inspect.iscoroutinefunction(work) or inspect.isasyncgenfunction(work) or inspect.isgeneratorfunction(work):
            raise Fatal("the function for `batch.for_each` can't be async, or yield")
        for change in self:
            try:
                work(change)
            except OF_THE_CALL:
                raise
            except Exception as raised:
                if change.op not in ROW_OPS:
                    raise
                self.reject(change, reason_to_reject(raised))

    def bytes(self, format: Format = "native") -> builtins.bytes:
        """The batch as lines that each end in a line feed, in UTF-8. This is the quickest way to send it."""
        if format not in get_args(Format):
            raise ValueError(f"there is no format {format!r}; they are {', '.join(get_args(Format))}")
        with self.raw.encode(format) as encoded:
            lines = encoded.read(0, encoded.size())
        return lines

    def lines(self, format: Format = "native") -> list[str]:
        """The same as strings, without their line feeds."""
        return self.bytes(format).decode().split("\n")[:-1]

    def reject(self, change: Change, reason: str) -> None:
        """Refuses one of `changes()`, which stops the run or becomes a dead letter. Give no values in the reason."""
        # By its id, since a change may be one that was kept from an earlier try of this batch.
        self._indexes = self._indexes or {identity: index for index, identity in enumerate(self.raw.ids())}
        if change.id not in self._indexes:
            raise ValueError("the change to reject is not one of this batch's")
        self.raw.reject(self._indexes[change.id], sendable(reason))

    def keep(self) -> None:
        """Lets a sink use the batch after `write`, until its next flush ends. It counts toward `flush.bytes`."""
        self._is_kept = True


def hand_over(batch: Batch, work: Callable[[Batch], object]) -> None:
    """An exception within `for change in batch` names the row. It can't be rejected, as the rest would be lost."""
    try:
        work(batch)
    except Exception as raised:
        if change := batch._in_hand:
            which = f"the {change.op} {change.id}" if change.id else f"the {change.op} event"
            raised.add_note(f"The last change that it took was {which} of {change.schema}.{change.table}.")
        raise


def is_kept(batch: Batch) -> bool:
    return batch._is_kept


def expire(batch: Batch) -> data.Batch:
    """Ends the plugin's use of the handle, and returns it."""
    raw, batch._raw = batch.raw, None
    return raw
