"""Transforms, and the calls that the host makes to one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from wit_world.imports import data, host, transform_host

from . import state
from ._batch import Batch, expire, hand_over
from ._changes import Change, View, plain_view
from ._failures import exported
from ._mapping import RowMapping
from ._plugin import Definition, Plugin
from ._rows import apply_rows
from ._table import Kind, Table, TableEditor, known_kind


@dataclass(frozen=True)
class TransformSetup:
    tables: list[Table]
    """For checking the config against."""


class Transform(Plugin):
    """Edits changes. An instance can be dropped at any moment, and each worker has its own."""

    columns: Mapping[str, Kind] = {}
    """Columns to add to each table that lacks them."""
    keeps_state: ClassVar[bool] = False
    """It uses `state`, so it runs on one worker."""
    hides_values: ClassVar[bool] = False
    """It keeps values from what comes after it, so the user is warned of dead letters before it."""

    def open(self, setup: TransformSetup) -> None:
        """Called once, first."""

    def shape(self, table: TableEditor) -> Iterable[TableEditor] | None:
        """Edits a table. It can also return all that the table becomes: `[]` leaves it out, and several split it."""
        return None

    def row(self, change: Change) -> Change | Iterable[Change] | None:
        """Gets each `read`, `insert`, `update` and `delete`, and returns it, several, or `None` to filter it out."""
        return change

    def apply(self, batch: Batch) -> None:
        """In place of `row`, for the column calls of `batch.raw`."""


class TransformExports:
    """The `transform-plugin` of wit/transform.wit."""

    def __init__(self, kind: type[Transform]) -> None:
        self._has_row, self._has_apply = kind.row is not Transform.row, kind.apply is not Transform.apply
        if self._has_row and self._has_apply:
            raise TypeError("a transform can have `row` or `apply`, but not both")
        for column_kind in kind.columns.values():
            known_kind(column_kind)
        self._kind, self._definition = kind, Definition(kind)
        self._views: dict[int, View] = {}
        self._mappings: dict[int, RowMapping] = {}
        #: Each table's last real schema and name.
        self._names: dict[int, tuple[str, str]] = {}

    @exported
    def describe(self, about: host.Description) -> None:
        if self._kind.keeps_state:
            about.keeps_state()
        if self._kind.hides_values:
            about.hides_values()
        self._definition.describe(about)

    @exported
    def open(self, setup: transform_host.TransformSetup) -> None:
        self._transform = self._definition.make(setup.config())
        state._is_allowed = self._kind.keeps_state
        self._transform.open(TransformSetup([Table(shape) for shape in setup.tables()]))

    @exported
    def map_shape(self, shape: data.Shape) -> list[data.Shape]:
        shapes: dict[TableEditor, data.Shape] = {}
        table, editor = Table(shape), TableEditor(shape, shapes)
        is_interim = shape.interim()
        if not is_interim:
            self._names[table.id] = table.schema, table.name
        elif table.id in self._names:
            # While tables swap names, one must keep the columns that the author gave it by its real name.
            editor.rename(*self._names[table.id])
        try:
            for name, kind in self._transform.columns.items():
                if not editor.column(name):
                    editor.add_column(name, kind)
            answer = self._transform.shape(editor)
            outputs = list(answer) if isinstance(answer, Iterable) else [answer or editor]
            if len(shapes.keys() & outputs) < len(outputs):
                raise TypeError("`shape` must return None, or a list of its table and copies of that, each once")
            if is_interim:
                editor.rename(editor.schema, table.name)
                # Its copies end with its name, as at any rename, and must do so before another table makes them anew.
                outputs = [output for output in outputs if output is editor or output.is_shared]
            self._views[table.id], self._mappings[table.id] = plain_view(table), RowMapping(table, outputs)
            return [shapes[output] for output in outputs]
        finally:
            shapes.clear()

    @exported
    def apply(self, changes: data.Batch) -> None:
        if self._has_apply:
            batch = Batch(changes, self._views)
            try:
                hand_over(batch, self._transform.apply)
            finally:
                expire(batch)
        elif self._has_row or any(self._mappings[table].needs_rows for table in changes.tables()):
            apply_rows(changes, self._mappings, self._transform.row)
