"""Sinks, and the calls that the host makes to one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from wit_world.imports import data, host, sink_host

from ._batch import Batch, expire, hand_over, is_kept
from ._changes import View, plain_view
from ._failures import exported
from ._host import log
from ._json import parse_json, to_json
from ._plugin import Definition, Plugin
from ._table import Table
from ._tracebacks import explain


@dataclass(frozen=True)
class SinkSetup:
    state: Any
    """What the last committed `flush` returned, as JSON gives it back, or `None`."""
    pipeline: str
    name: str
    """This sink's, within the pipeline."""
    source: str
    """`postgres` or `mysql`"""
    partitions: list[str] | None
    """Those that this worker has, such as `shop-0`. `None` unless the pipeline's source is Kafka."""
    resume_from: Callable[[bytes], None]
    """Names the watermark that the destination holds from a `flush`. Changes up to it are not sent again."""


class Sink(Plugin):
    """Delivers changes. An instance can be dropped at any moment, and a new one opened from the committed state."""

    flush_interval: float = 0
    """How many seconds a change may wait for its flush, unless the user says otherwise. `open` may set it."""
    whole_transactions: ClassVar[bool] = False
    """Asks to be flushed only between source transactions."""

    def open(self, setup: SinkSetup) -> None:
        """Called once, first."""

    def learn(self, table: Table) -> None:
        """Called before a table's first change, and at each change of its shape."""

    def write(self, batch: Batch) -> None:
        """What it takes need not be durable yet. After `Retry` it gets the same batch again."""
        raise NotImplementedError

    def flush(self, watermark: bytes) -> object:
        """Makes all that was written durable. It may return new state, which is stored as JSON with the position."""
        return None

    def close(self) -> None:
        """Called last, at an orderly stop. What was written since the last flush will be sent again."""


class SinkExports:
    """The `sink-plugin` of wit/sink.wit."""

    def __init__(self, kind: type[Sink]) -> None:
        if kind.write is Sink.write:
            raise TypeError("a sink needs a method `write(self, batch)`")
        self._definition = Definition(kind)
        self._views: dict[int, View] = {}
        self._kept: list[Batch] = []

    @exported
    def describe(self, about: host.Description) -> None:
        self._definition.describe(about)

    @exported
    def open(self, setup: sink_host.SinkSetup) -> None:
        self._sink = self._definition.make(setup.config())
        self._state = setup.state() or b""
        state = parse_json(self._state.decode()) if self._state else None
        marks: list[bytes] = []
        names = setup.pipeline(), setup.name(), setup.source()
        self._sink.open(SinkSetup(state, *names, setup.partitions(), marks.append))
        for watermark in marks:
            setup.resume_from(bytes(memoryview(watermark)))
        setup.prefer_interval(int(min(max(self._sink.flush_interval, 0), 2**32) * 1000))
        if self._sink.whole_transactions:
            setup.whole_transactions()

    @exported
    def learn(self, shape: data.Shape) -> None:
        with shape:
            table = Table(shape)
        self._views[table.id] = plain_view(table)
        self._sink.learn(table)

    @exported
    def write(self, changes: data.Batch) -> None:
        batch = Batch(changes, self._views)
        try:
            hand_over(batch, self._sink.write)
        finally:
            if is_kept(batch):
                self._kept.append(batch)
            else:
                _give_back(batch)

    @exported
    def flush(self, watermark: bytes) -> bytes:
        state = self._sink.flush(watermark)
        if state is not None:
            self._state = to_json(state).encode()
        while self._kept:
            _give_back(self._kept.pop())
        return self._state

    def close(self) -> None:
        try:
            self._sink.close()
        except BaseException as raised:
            # The host's `close` has no way to fail, and all that counts has been flushed.
            log.error("%s", explain(raised))


def _give_back(batch: Batch) -> None:
    """At once, since the host bounds what a plugin's handles hold, and a cycle may keep the batch for long."""
    expire(batch).__exit__(None, None, None)
