"""Exceptions as their author should see them: the message first, and only the frames that are the author's concern."""

import os
import re
from traceback import TracebackException

_HIDDEN = (os.path.dirname(__file__) + "/", "/world/", "/python/importlib/__init__.py", "<frozen importlib")
#: The build mounts the project, the SDK and the requirements as /0, /1 and /2.
_MOUNT = re.compile(r'(?<=File ")/\d+/')


def explain(raised: BaseException) -> str:
    report = TracebackException.from_exception(raised)
    _hide_frames(report)
    summary, whole = "".join(report.format_exception_only()), "".join(report.format())
    # Python ends with the message, but the host cuts a long text at its end, and lists show only the first line.
    return _MOUNT.sub("", summary + whole.removesuffix(summary)).rstrip()


def _hide_frames(report: TracebackException) -> None:
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_HIDDEN)]
    for inner in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if inner:
            _hide_frames(inner)
