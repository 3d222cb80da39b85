"""The module that componentize-py is given. It runs once, at the build, and each instance starts from its memory."""

import gc
import importlib
import inspect
import linecache
import sys
from types import ModuleType

from . import _archive
from ._sink import Sink, SinkExports
from ._tracebacks import explain
from ._transform import Transform, TransformExports

#: build/main.py shows what follows this, and none of the tool's own report.
_MARK = "\x1etailrace\x1e"


def _exports(module: ModuleType) -> SinkExports | TransformExports:
    kinds = {each for each in vars(module).values() if inspect.isclass(each) and issubclass(each, (Sink, Transform))}
    leaves = [kind for kind in kinds - {Sink, Transform} if not any(kind in other.__mro__[1:] for other in kinds)]
    if len(leaves) != 1:
        found = " and ".join(sorted(kind.__name__ for kind in leaves)) or "none"
        raise TypeError(f"plugin.py must have one subclass of Transform or of Sink, and has {found}")
    return SinkExports(leaves[0]) if issubclass(leaves[0], Sink) else TransformExports(leaves[0])


def _load() -> SinkExports | TransformExports:
    _archive.install()
    # A number in a document can be as long as the database lets it.
    sys.set_int_max_str_digits(0)
    try:
        return _exports(importlib.import_module("plugin"))
    except BaseException as raised:
        if isinstance(raised, ModuleNotFoundError):
            is_standard = (raised.name or "").partition(".")[0] in sys.stdlib_module_names
            raised.add_note("Python lacks it in WebAssembly." if is_standard else "Is its package in requirements.txt?")
        print(_MARK + explain(raised) + _MARK, file=sys.stderr)
        raise


_EXPORTS = _load()
# Its entries are checked against files that will be gone, and a traceback would then lack its lines.
linecache.clearcache()
# The collector would otherwise walk, and so copy into each instance, all that the build has made.
gc.collect()
gc.freeze()


def SinkPlugin() -> object:
    """The tool calls the one that is named like the world's export."""
    return _EXPORTS


TransformPlugin = SinkPlugin
