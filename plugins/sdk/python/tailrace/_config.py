"""A config's dataclass: its JSON Schema, and the checking of a config against it."""

import ast
import dataclasses
import inspect
import itertools
import textwrap
import types
import typing
from collections.abc import Callable
from dataclasses import MISSING, dataclass
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

from ._failures import BadConfig

_SECRET = "secret"

Secret: TypeAlias = Annotated[str, _SECRET]
"""A string that the host keeps out of its output."""

#: The type's name in JSON Schema and in words, and the types that JSON can give for it.
_SCALARS: dict[object, tuple[str, str, tuple[type, ...]]] = {
    str: ("string", "a string", (str,)),
    int: ("integer", "a whole number", (int,)),
    float: ("number", "a number", (int, float)),
    bool: ("boolean", "true or false", (bool,)),
}


@dataclass(frozen=True)
class Setting:
    schema: dict[str, Any]
    read: Callable[[Any], Any]
    """Raises `BadConfig`, with a key that starts at this value."""


def setting_of(hint: Any, path: str) -> Setting:
    """Raises `TypeError` at a type that no config can have, so that the build shows it."""
    hint = getattr(hint, "__value__", hint)
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        setting = setting_of(inner[0], path)
        return Setting({**setting.schema, "writeOnly": True}, setting.read) if _SECRET in inner else setting
    if origin in (types.UnionType, typing.Union) and len(inner) == 2 and types.NoneType in inner:
        # TOML has no null, so `None` can only be a default.
        return setting_of(next(each for each in inner if each is not types.NoneType), path)
    if origin is Literal:
        return _choice({word: word for word in inner})
    if origin is list:
        return _list(setting_of(inner[0] if inner else Any, path))
    if origin is dict and inner[:1] in ((), (str,)):
        return _dict(setting_of(inner[1] if inner else Any, path))
    if hint is Any:
        return Setting({}, lambda value: value)
    if hint is Decimal:
        return Setting({"type": ["string", "number"]}, _read_decimal)
    if hint in _SCALARS:
        name, words, accepted = _SCALARS[hint]
        return Setting({"type": name}, lambda value: hint(_expect(value, accepted, words)))
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice({member.value: member for member in hint})
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _record(hint, path)
    raise TypeError(
        f"`{path}` can't be {inspect.formatannotation(hint)}. A config is a @dataclass of str, Secret, int, float, "
        "Decimal, bool, Literal, Enum, list, dict, Any, other dataclasses, and any of those `| None`"
    )


def _expect(value: Any, accepted: tuple[type, ...], words: str) -> Any:
    if type(value) not in accepted:
        raise BadConfig("", f"must be {words}")
    return value


def _within(key: object, setting: Setting, value: object) -> Any:
    try:
        return setting.read(value)
    except BadConfig as fault:
        fault.key = f"{key}.{fault.key}" if fault.key else str(key)
        raise


def _read_decimal(value: object) -> Decimal:
    try:
        return Decimal(str(value))
    except ArithmeticError:
        raise BadConfig("", "must be a decimal number") from None


def _choice(choices: dict[Any, Any]) -> Setting:
    def read(value: object) -> Any:
        for word, choice in choices.items():
            if type(word) is type(value) and word == value:
                return choice
        raise BadConfig("", f"must be one of {', '.join(map(str, choices))}")

    kind = {"type": "string"} if all(isinstance(word, str) for word in choices) else {}
    return Setting({**kind, "enum": list(choices)}, read)


def _list(item: Setting) -> Setting:
    def read(value: object) -> list[Any]:
        return [_within(index, item, each) for index, each in enumerate(_expect(value, (list,), "a list"))]

    return Setting({"type": "array", "items": item.schema}, read)


def _dict(item: Setting) -> Setting:
    def read(value: object) -> dict[str, Any]:
        return {key: _within(key, item, each) for key, each in _expect(value, (dict,), "a table").items()}

    return Setting({"type": "object", "additionalProperties": item.schema}, read)


def _record(record: Any, path: str) -> Setting:
    hints, descriptions = typing.get_type_hints(record, include_extras=True), _descriptions(record)
    settings, properties, required = {}, {}, []
    for field in dataclasses.fields(record):
        if not field.init:
            continue
        setting = settings[field.name] = setting_of(hints[field.name], f"{path}.{field.name}")
        schema = properties[field.name] = dict(setting.schema)
        if field.name in descriptions:
            schema["description"] = descriptions[field.name]
        default = field.default if field.default_factory is MISSING else field.default_factory()
        # A default is shown to anyone, unless there is a secret anywhere within it.
        if default is MISSING:
            required.append(field.name)
        elif default is not None and "'writeOnly'" not in repr(schema):
            schema["default"] = default

    def read(value: object) -> Any:
        # The host has refused unknown keys already, by the schema.
        given = _expect(value, (dict,), "a table")
        for key in required:
            if key not in given:
                raise BadConfig(key, "is required")
        values = {key: _within(key, setting, given[key]) for key, setting in settings.items() if key in given}
        try:
            return record(**values)
        except ValueError as fault:
            raise BadConfig("", str(fault)) from None

    whole = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Setting(whole, read)


def _descriptions(record: type) -> dict[str, str]:
    """The string below each field, which Python itself does not keep."""
    found = {}
    for ancestor in reversed(record.__mro__[:-1]):
        try:
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(ancestor))).body
        except (OSError, TypeError, SyntaxError):
            continue
        for pair in itertools.pairwise(getattr(definition, "body", ())):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = " ".join(text.split())
    return found
