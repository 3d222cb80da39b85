"""The SDK for tailrace's plugins. plugin.py defines one subclass of `Transform` or of `Sink`."""

from . import http, state
from ._batch import Batch, Format
from ._changes import Change, Op, Row
from ._config import Secret
from ._failures import BadConfig, BufferLost, Fatal, Reject, Retry
from ._host import count, log
from ._json import to_json
from ._plugin import Needs
from ._sink import Sink, SinkSetup
from ._table import Column, Kind, Table, TableEditor
from ._transform import Transform, TransformSetup

__all__ = [
    "BadConfig",
    "Batch",
    "BufferLost",
    "Change",
    "Column",
    "Fatal",
    "Format",
    "Kind",
    "Needs",
    "Op",
    "Reject",
    "Retry",
    "Row",
    "Secret",
    "Sink",
    "SinkSetup",
    "Table",
    "TableEditor",
    "Transform",
    "TransformSetup",
    "count",
    "http",
    "log",
    "state",
    "to_json",
]
