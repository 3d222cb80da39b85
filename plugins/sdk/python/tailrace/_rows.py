"""Runs a transform's `row` over a batch, and tells the host the outcome in the cheapest way that says it all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from wit_world.imports import data

from ._changes import OPS, ROW_OPS, Change, Packed, unpack
from ._failures import OF_THE_CALL, reason_to_reject
from ._mapping import Image, Made, RowMapping, Shown
from ._values import ABSENT, to_value

_OPS = {op: data.Op(index) for index, op in enumerate(OPS)}


@dataclass(slots=True)
class _Outcome:
    packed: Packed
    mapping: RowMapping
    made: list[Made]

    def is_edit(self) -> bool:
        """Whether the change is left out, or is the same one with at most other values."""
        if len(self.made) != 1:
            return not self.made
        made, packed = self.made[0], self.packed
        return self.mapping.is_direct and made.op == packed.op and (made.before is None) == (packed.before is None)


def apply_rows(batch: data.Batch, mappings: Mapping[int, RowMapping], row: Callable[[Change], object]) -> None:
    corrects = batch.corrects()
    outcomes: list[_Outcome] = []
    for packed in unpack(batch, mappings):
        mapping, made = mappings[packed.table], []
        if packed.op in ROW_OPS and mapping.outputs:
            try:
                made = _run(row, packed, mapping)
                if corrects and packed.op == "read" and not made:
                    made = _deletions(row, packed, mapping)
            except OF_THE_CALL:
                raise
            except Exception as raised:
                batch.reject(len(outcomes), reason_to_reject(raised))
        outcomes.append(_Outcome(packed, mapping, made))
    if all(outcome.is_edit() for outcome in outcomes):
        _edit(batch, outcomes)
    else:
        batch.replace(list(_rows(outcomes)))


def _run(row: Callable[[Change], object], packed: Packed, mapping: RowMapping) -> list[Made]:
    old, new = mapping.row(packed.before), mapping.row(packed.after)
    before = None if old is None else Shown(packed.before or [], old.copy())
    after = None if new is None else Shown(packed.after or [], new.copy())
    answer = row(mapping.change(packed, old, new))
    if answer is None:
        return []
    has_gaps = packed.op == "update" and ABSENT in (packed.after or ())
    if isinstance(answer, Change) or not isinstance(answer, Iterable):
        return [mapping.make(answer, before, after, has_gaps=has_gaps)]
    return [mapping.make(change, before, after, has_gaps=has_gaps) for change in answer]


def _deletions(row: Callable[[Change], object], read: Packed, mapping: RowMapping) -> list[Made]:
    """For a key that was read again to correct the sinks' copy, which may hold the row that is now left out.

    The delete goes through the transform as any other would, since that may change its key, but it can't be left out.
    """
    keys = {name for table in mapping.outputs for name in mapping.key_names(table)}
    cells = [cell if name in keys else ABSENT for name, cell in zip(mapping.names, read.after or (), strict=True)]
    old = mapping.row(cells)
    if not old:
        return []
    made = _run(row, replace(read, op="delete", before=cells, after=None), mapping)
    for table in mapping.outputs:
        has_key = table.key and all(name in old for name in mapping.key_names(table))
        if has_key and not any(each.table is table for each in made):
            deletion = Change("delete", table.schema, table.name, read.id, None, None, old, None)
            made.append(mapping.make(deletion, Shown(cells, old), None))
    return made


def _edit(batch: data.Batch, outcomes: list[_Outcome]) -> None:
    """Only the columns in which some value was edited cross to the host."""
    by_table: dict[RowMapping, list[Made | None]] = {}
    for outcome in outcomes:
        by_table.setdefault(outcome.mapping, []).append(outcome.made[0] if outcome.made else None)
    for mapping, own in by_table.items():
        _set_columns(batch, mapping, data.Image.BEFORE, [made.before if made else None for made in own])
        _set_columns(batch, mapping, data.Image.AFTER, [made.after if made else None for made in own])
    routes = [
        each.mapping.shown.id if each.made or (each.packed.op not in ROW_OPS and each.mapping.outputs) else None
        for each in outcomes
    ]
    if None in routes:
        batch.route(routes)


def _set_columns(batch: data.Batch, mapping: RowMapping, side: data.Image, images: list[Image | None]) -> None:
    for index in {index for image in images if image for index in image.edited}:
        values = [to_value(image.cells[index] if image else ABSENT) for image in images]
        batch.set_column(mapping.table.id, mapping.shown.columns[index].id, side, values)


def _rows(outcomes: list[_Outcome]) -> Iterator[data.Row]:
    for origin, outcome in enumerate(outcomes):
        if outcome.packed.op not in ROW_OPS:
            for table in outcome.mapping.outputs:
                if not table.is_shared:
                    yield data.Row(_OPS[outcome.packed.op], table.id, None, None, origin)
        for made in outcome.made:
            yield data.Row(_OPS[made.op], made.table.id, _values(made.before), _values(made.after), origin)


def _values(image: Image | None) -> list[data.Value] | None:
    return None if image is None else [to_value(cell) for cell in image.cells]
