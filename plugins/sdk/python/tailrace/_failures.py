"""What a plugin raises to tell the host what should happen next."""

import functools
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.imports.host import Failure

from ._host import sendable
from ._tracebacks import explain

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


class Retry(Exception):
    """Nothing was lost: the same call is made again, after a back-off or after `delay` seconds."""

    def __init__(self, message: str, *, delay: float | None = None) -> None:
        super().__init__(message)
        # Converted here, so that a delay of the wrong type fails in the line that gave it.
        self.delay = None if delay is None else float(delay)


class BufferLost(Exception):
    """What a sink was given since its last flush is gone: it is opened anew, and given that again."""


class Reject(Exception):
    """This row is refused. It stops the run, or becomes a dead letter. Give no values in the message."""


class BadConfig(Exception):
    """The config is wrong at this key, which is a dotted path such as `columns.0`."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Fatal(Exception):
    """The run must stop."""


#: These concern a whole call, whichever row they are raised on.
OF_THE_CALL = (Retry, BufferLost, BadConfig, Fatal)


def reason_to_reject(raised: Exception) -> str:
    return sendable(raised if isinstance(raised, Reject) else explain(raised))


def exported(work: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Makes a function that the host can call, which answers with a failure where the given one raises."""

    @functools.wraps(work)
    def answer(*given: Arguments.args, **named: Arguments.kwargs) -> Answer:
        try:
            return work(*given, **named)
        except BaseException as raised:
            failure = _failure(raised)
        raise Err(failure)

    return answer


def _failure(raised: BaseException) -> Failure:
    match raised:
        case Retry(delay=delay):
            # Without a delay the host backs off, which one of zero would prevent.
            milliseconds = math.ceil(min(delay, 2**32) * 1000) if delay and delay > 0 else None
            return Failure.retry(sendable(raised), milliseconds)
        case BufferLost():
            return Failure.buffer_lost(sendable(raised))
        case BadConfig(key=key):
            return Failure.bad_config(sendable(key), sendable(raised))
        case Fatal():
            return Failure.fatal(sendable(raised))
        case Reject():
            raised.add_note(
                "`Reject` names a row only within `row` or `batch.for_each`; otherwise call `batch.reject`."
            )
    return Failure.fatal(sendable(explain(raised)))
