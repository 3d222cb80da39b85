"""What transforms and sinks have in common."""

import inspect
import json
import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from wit_world.imports.host import Description

from ._config import setting_of
from ._failures import BadConfig
from ._host import connect_log, sendable
from ._json import to_json
from ._url import Url

_HOOKS = ("needs", "open", "shape", "row", "apply", "learn", "write", "flush", "close")


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What the user must put in the plugin's `allow`. Entries that are `None` don't count."""

    http: Iterable[str | None] = ()
    """URLs"""
    dirs: Iterable[str | None] = ()
    """Folders, relative to the pipeline's config. `open` finds their files under the same names."""
    env: Iterable[str | None] = ()
    """Environment variables"""
    stdout: bool = False
    """Without it, what the plugin prints goes to the log."""


class Plugin:
    name: ClassVar[str] = ""
    """By default, the class's."""
    version: ClassVar[str] = "0.0.0"

    config: Any
    """Annotate this with a dataclass, which gives the config its keys. It is set before `__init__` runs."""

    def needs(self) -> Needs | None:
        """Runs, as `__init__` may, before anything is granted."""
        return None


@dataclass(frozen=True)
class _NoConfig:
    pass


Kind = TypeVar("Kind", bound=Plugin)


class Definition(Generic[Kind]):
    """A plugin's class. Making this raises at a mistake in it, so that the build shows it."""

    def __init__(self, kind: type[Kind]) -> None:
        self._kind = kind
        for name in _HOOKS:
            hook = getattr(kind, name, None)
            if inspect.iscoroutinefunction(hook) or inspect.isasyncgenfunction(hook):
                raise TypeError(f"`{name}` can't be async: a plugin's calls, HTTP included, simply wait")
            # Its body would never run, and a sink would acknowledge what it has not written.
            if inspect.isgeneratorfunction(hook) and name not in ("row", "shape"):
                raise TypeError(f"`{name}` can't yield")
        if hasattr(kind, "config"):
            raise TypeError("`config` takes a type and no value, as in `config: Config`")
        hint = typing.get_type_hints(kind)["config"]
        self._config = setting_of(_NoConfig if hint is Any else hint, "config")
        self._schema = to_json(self._config.schema)

    def make(self, config: str) -> Kind:
        connect_log()
        plugin = self._kind.__new__(self._kind)
        plugin.config = self._config.read(json.loads(config))
        self._kind.__init__(plugin)
        return plugin

    def describe(self, about: Description) -> None:
        about.set_name(sendable(self._kind.name or self._kind.__name__), sendable(self._kind.version))
        about.set_config_schema(self._schema)
        config = about.config()
        if config is None:
            return
        needs = self.make(config).needs() or Needs()
        for url in _entries(needs.http):
            try:
                about.needs_http(Url.parse(url).place)
            except ValueError as fault:
                key = next((key for key, value in json.loads(config).items() if value == url), "")
                raise BadConfig(key, str(fault)) from None
        for folder in _entries(needs.dirs):
            about.needs_dir(folder)
        for variable in _entries(needs.env):
            about.needs_env(variable)
        if needs.stdout:
            about.needs_stdout()


def _entries(given: Iterable[str | None]) -> Iterator[str]:
    # A lone string would pass for a list of its letters.
    return (sendable(each) for each in ([given] if isinstance(given, str) else given) if each is not None)
