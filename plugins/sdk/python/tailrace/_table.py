"""Tables, and a transform's edits to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast, get_args

from wit_world.imports.data import Shape

Kind: TypeAlias = Literal[
    "boolean", "integer", "unsigned", "float32", "float64", "decimal", "text", "bytes", "json", "array",
    "date", "time", "datetime", "timestamp", "interval", "bits", "uuid",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Column:
    id: int
    name: str
    kind: Kind
    source_type: str
    """As the source database spells it."""
    base_type: str
    nullable: bool


class Table:
    """A table's name, columns and key at one point of the stream."""

    id: int
    """It lasts through renames."""
    schema: str
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    """Column names; empty without a key."""

    def __init__(self, shape: Shape) -> None:
        self._read(shape)

    def _read(self, shape: Shape) -> None:
        self.id, self.schema, self.name = shape.id(), shape.schema(), shape.name()
        self.columns = tuple(
            Column(each.id, each.name, cast(Kind, each.kind), each.source_type, each.base_type, each.nullable)
            for each in shape.columns()
        )
        self._by_name = {column.name: column for column in self.columns}
        names = {column.id: column.name for column in self.columns}
        self.key = tuple(names[column] for column in shape.key() if column in names)

    def column(self, name: str) -> Column | None:
        return self._by_name.get(name)

    def __repr__(self) -> str:
        return f"{self.schema}.{self.name}"


class TableEditor(Table):
    """A table that a transform's `shape` can edit, until it returns."""

    is_shared = False

    def __init__(self, shape: Shape, shapes: "dict[TableEditor, Shape]") -> None:
        """`shapes` has the editors that can still be used, which this one joins."""
        super().__init__(shape)
        self._shapes = shapes
        #: In a copy, the ids that its columns have in the table that `shape` was given.
        self._origins: dict[int, int] = {}
        shapes[self] = shape

    def rename(self, schema: str, name: str) -> None:
        self._shape.rename(_named(schema), _named(name))
        self._read(self._shape)

    def add_column(self, name: str, kind: Kind, *, nullable: bool = True) -> None:
        self._shape.add_column(self._unused(name), known_kind(kind), bool(nullable))
        self._read(self._shape)

    def drop_column(self, name: str) -> None:
        if name in self.key:
            raise ValueError(f"`{name}` is in the key of {self}; call `set_key` first")
        self._shape.drop_column(self._id_of(name))
        self._origins.pop(self._id_of(name), None)
        self._read(self._shape)

    def rename_column(self, name: str, to: str) -> None:
        self._shape.rename_column(self._id_of(name), to if to == name else self._unused(to))
        self._read(self._shape)

    def retype_column(self, name: str, kind: Kind) -> None:
        self._shape.retype_column(self._id_of(name), known_kind(kind))
        self._read(self._shape)

    def set_key(self, names: Sequence[str]) -> None:
        self._shape.set_key([self._id_of(name) for name in ([names] if isinstance(names, str) else names)])
        self._read(self._shape)

    def share(self) -> None:
        """Says that other tables feed this one too, so that no truncate or drop of theirs is passed on to it."""
        self._shape.share()
        self.is_shared = True

    def copy(self, schema: str, name: str) -> "TableEditor":
        """Another table with the same columns and key, for `shape` to return."""
        shape = Shape(_named(schema), _named(name))
        origins = {}
        for column in self._shape.columns():
            added = shape.add_column(column.name, column.kind, column.nullable)
            shape.set_source_type(added, column.source_type, column.base_type)
            origins[added] = origin_of(self, column.id)
        copy = TableEditor(shape, self._shapes)
        copy._origins = origins
        copy.set_key(self.key)
        return copy

    @property
    def _shape(self) -> Shape:
        if self not in self._shapes:
            raise RuntimeError(f"{self} can be edited only within `shape`")
        return self._shapes[self]

    def _id_of(self, name: str) -> int:
        column = self.column(name)
        if not column:
            raise ValueError(f"{self} has no column `{name}`")
        return column.id

    def _unused(self, name: str) -> str:
        if self.column(name):
            raise ValueError(f"{self} has a column `{name}` already")
        return _named(name)


def origin_of(table: TableEditor, column: int) -> int:
    """An id that a column shares with its copies, whatever each is renamed to."""
    return table._origins.get(column, column)


def known_kind(kind: Kind) -> Kind:
    if kind not in get_args(Kind):
        raise ValueError(f"there is no column kind {kind!r}; they are {', '.join(get_args(Kind))}")
    return kind


def _named(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    return name
