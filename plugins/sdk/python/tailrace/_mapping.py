"""How one input table's rows are shown to a transform's `row`, and how what that returns becomes its outputs' cells.

A value that is still the one that was shown goes out as the cell that it came from, so no conversion can alter it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress, repeat
from operator import is_not

from ._changes import ROW_OPS, Change, Op, Row, View, key_of
from ._table import Table, TableEditor, origin_of
from ._values import ABSENT, Cell, is_intact, to_cell


@dataclass(slots=True)
class Shown:
    """An image as it came, and the values that were shown for it."""

    cells: list[Cell]
    values: Row


@dataclass(slots=True)
class Image:
    cells: list[Cell]
    edited: list[int]
    """The indexes of the cells that differ from what the host would carry over by itself."""


@dataclass(slots=True)
class Made:
    op: Op
    table: TableEditor
    before: Image | None
    after: Image | None


class RowMapping(View):
    def __init__(self, table: Table, outputs: list[TableEditor]) -> None:
        # Rows have the first output's names. A dropped column can still be read, unless another has taken its name.
        shown = outputs[0] if outputs else table
        known = {column.id: column.name for column in table.columns if not shown.column(column.name)}
        known |= {origin_of(first, column.id): column.name for first in outputs[:1] for column in first.columns}
        self.names = names = [known.get(column.id) for column in table.columns]
        super().__init__(table, shown, names)
        indexes = {name: index for index, name in enumerate(names) if name is not None}
        self.outputs = outputs
        self.is_direct = len(outputs) == 1 and shown.id == table.id
        """Whether the table has one output, which is itself, however edited."""
        self.needs_rows = shown.id != table.id and names != [column.name for column in table.columns]
        """Whether the host would miss a column, since it moves a row into a copy by the names that it came with."""
        self._by_name = {(each.schema, each.name): _Output(table, each, known, indexes) for each in outputs}

    def key_names(self, table: Table) -> list[str]:
        """The names that an output's key has in a row."""
        return self._by_name[table.schema, table.name].key

    def make(self, change: object, before: Shown | None, after: Shown | None, *, has_gaps: bool = False) -> Made:
        """`change` is what `row` has returned for one with these images. An update with omitted values has gaps."""
        if not isinstance(change, Change) or change.op not in ROW_OPS:
            raise TypeError("`row` must return None, or changes whose `op` is read, insert, update or delete")
        output = self._by_name.get((change.schema, change.table))
        if output is None:
            raise ValueError(f"`shape` has not made {self.table} a table of the name that `row` gave")
        op, table, new = change.op, output.table, change.after
        old = change.before if op in ("update", "delete") else None
        if op == "delete":
            # A row that is turned into a delete has its key only in `after`, if at all in `before`.
            if new is not None:
                old = {**(old or {}), **key_of(output.key, old, new)} if table.key else old or new
            new = None
        elif new is None:
            raise TypeError(f"a change of the op `{op}` needs `after`")
        if old is None and (op == "delete" or (op == "update" and not table.key)):
            raise TypeError(f"a change of the op `{op}` needs `before`")
        # What a plugin could not compute, for want of an omitted value, must not overwrite what the sinks have.
        return Made(
            op,
            table,
            None if old is None else output.image(old, before, after, is_partial=bool(table.key)),
            None if new is None else output.image(new, after, before, is_partial=has_gaps),
        )


class _Output:
    def __init__(self, source: Table, table: TableEditor, known: dict[int, str], indexes: dict[str, int]) -> None:
        self.table = table
        #: For each column, by its own name, the name that it has in a row.
        self._entries = {each.name: known.get(origin_of(table, each.id), each.name) for each in table.columns}
        self._names = list(self._entries.values())
        self.key = [self._entries[name] for name in table.key]
        self._allowed = indexes.keys() | self._names
        #: For each column, the input column that it comes from, or -1.
        self._sources = [indexes.get(name, -1) for name in self._names]
        self._keeps_kind = [
            at >= 0 and source.columns[at].kind == column.kind
            for at, column in zip(self._sources, table.columns, strict=True)
        ]
        #: The columns whose cells may change though their values are the same objects.
        self._unsure = {
            index
            for index, column in enumerate(table.columns)
            if not self._keeps_kind[index] or column.kind in ("json", "array")
        }

    def image(self, row: Row, own: Shown | None, other: Shown | None, *, is_partial: bool) -> Image:
        """`own` is the same image as it came. With `is_partial`, a value that is missing is omitted, and not null."""
        if not self._allowed.issuperset(row):
            name = next(name for name in row if name not in self._allowed)
            if name in self._entries:
                raise ValueError(f"in a row, the column `{name}` of {self.table} is `{self._entries[name]}`")
            raise ValueError(f"{self.table} has no column `{name}`; declare it in `columns`, or add it in `shape`")
        names = self._names
        image = Image([ABSENT] * len(names), [])
        suspects: Iterable[int] = range(len(names))
        if own:
            # Most values are untouched, and these calls pass over them with no loop in Python.
            image.cells = list(map([*own.cells, ABSENT].__getitem__, self._sources))
            differ = map(is_not, map(row.get, names, repeat(ABSENT)), map(own.values.get, names, repeat(ABSENT)))
            suspects = self._unsure.union(compress(suspects, differ))
        for index in suspects:
            column, at, keeps_kind = self.table.columns[index], self._sources[index], self._keeps_kind[index]
            value = row.get(names[index], ABSENT)
            # Whatever is retyped to text has the text that it came with.
            may_stay = keeps_kind or (at >= 0 and (value is ABSENT or column.kind == "text"))
            if may_stay and own and _is_from(own, value, names[index], at):
                continue
            image.edited.append(index)
            if value is ABSENT:
                image.cells[index] = ABSENT if is_partial else to_cell(None, column)
            elif keeps_kind and other and _is_from(other, value, names[index], at):
                image.cells[index] = other.cells[at]
            else:
                image.cells[index] = to_cell(value, column)
        return image


def _is_from(shown: Shown, value: object, name: str, at: int) -> bool:
    if value is not shown.values.get(name, ABSENT):
        return False
    return not isinstance(value, (dict, list)) or is_intact(value, shown.cells[at])
