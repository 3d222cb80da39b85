"""The values of a transform that says `keeps_state`. They are stored as JSON, and committed with the position."""

from typing import Any

from wit_world.imports import state as stored

from ._failures import Fatal
from ._json import parse_json, to_json

_LONGEST_KEY = 1024
_is_allowed = False


def get(key: str, default: Any = None) -> Any:
    found = stored.get(_checked(key))
    return default if found is None else parse_json(found.decode())


def set(key: str, value: object) -> None:
    stored.set(_checked(key), to_json(value).encode())


def delete(key: str) -> None:
    stored.delete(_checked(key))


def _checked(key: object) -> str:
    if not _is_allowed:
        raise Fatal("`state` is only for a transform whose class has `keeps_state = True`, from `open` on")
    if not isinstance(key, str):
        raise TypeError(f"a key of the state must be a str, not {type(key).__name__}")
    if len(key.encode()) > _LONGEST_KEY:
        raise ValueError("a key of the state can have 1 KiB")
    return key
