"""The host's log and counters."""

import logging
import operator

from wit_world.imports import host

_LEVELS = (
    (logging.ERROR, host.Level.ERROR),
    (logging.WARNING, host.Level.WARN),
    (logging.INFO, host.Level.INFO),
    (logging.DEBUG, host.Level.DEBUG),
)

log = logging.getLogger("plugin")
"""Writes to the host's log, as every logger does. Name a row by its table and id, never by its values."""


def count(name: str, amount: int = 1) -> None:
    """Adds to one of the plugin's counters, which `tailrace status` shows."""
    if not 0 <= operator.index(amount) < 2**64:
        raise ValueError("a counter can only rise, and by less than 2**64")
    host.count(sendable(name), amount)


def sendable(text: object) -> str:
    """The bindings trap on what is no string, and on half a surrogate pair."""
    return str(text).encode(errors="backslashreplace").decode()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = next((level for least, level in _LEVELS if record.levelno >= least), host.Level.TRACE)
        host.log(level, sendable(self.format(record)))


def connect_log() -> None:
    """Not before the first call: a module's top level runs at the build, where there is no host."""
    # The host's level decides, unless the plugin has set one of its own.
    level = None if logging.root.handlers else logging.DEBUG
    logging.basicConfig(handlers=[_Handler()], format="%(message)s", level=level, force=True)
