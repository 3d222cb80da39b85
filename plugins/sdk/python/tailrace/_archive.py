"""Lets a running plugin import modules.

The build runs plugin.py's top level and saves the memory, and no file goes with it. So an import within a function
would fail, and the standard library has many of those, as in `datetime.strptime`. This keeps the sources in memory.
"""

import io
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.resources.abc import Traversable, TraversableResources
from importlib.util import spec_from_file_location
from pathlib import PurePosixPath
from typing import Any

_LIBRARY, _PROJECT, _REQUIREMENTS = "/python", "/0", "/2"
#: Large parts of the standard library that can't work here, or have no use.
_USELESS = {"_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo", "venv"}


class _Archive:
    def __init__(self) -> None:
        self.zip = zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        # The default is a codec that would itself have to be imported from here.
        self.zip.metadata_encoding = "utf-8"  # type: ignore[attr-defined]
        for path in _files():
            with open(path, "rb") as file:
                self.zip.writestr(path[1:], file.read())
        self.paths = {f"/{name}" for name in self.zip.namelist()}
        self._folders = {str(folder) for path in self.paths for folder in PurePosixPath(path).parents}

    def find_spec(self, name: str, folders: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in (sys.path if folders is None else folders)]
        for stem in stems:
            for path in (f"{stem}/__init__.py", f"{stem}.py"):
                if path in self.paths:
                    return spec_from_file_location(name, path, loader=_Loader(name, path, self))
        # A folder without __init__.py is a package only if nothing else has its name.
        portions = [stem for stem in stems if stem in self._folders]
        if not portions or PathFinder.find_spec(name, folders):
            return None
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = portions
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, archive: _Archive) -> None:
        super().__init__(name, path)
        self._archive = archive

    def get_data(self, path: str) -> bytes:
        return self._archive.zip.read(path[1:]) if path in self._archive.paths else super().get_data(path)

    def get_resource_reader(self, name: str | None = None) -> Any:
        folder = os.path.dirname(self.path)
        if os.path.isdir(folder):
            return super().get_resource_reader(name)
        return _Resources(zipfile.Path(self._archive.zip, f"{folder[1:]}/"))


class _Resources(TraversableResources):
    def __init__(self, folder: Traversable) -> None:
        self._folder = folder

    def files(self) -> Traversable:
        return self._folder


def _files() -> Iterator[str]:
    """A requirement's data goes along. The project's other files don't, since one may hold a secret."""
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    for root in (_LIBRARY, _PROJECT, _REQUIREMENTS):
        for folder, inner, names in os.walk(root):
            inner[:] = [name for name in inner if name.isidentifier() or root == _REQUIREMENTS]
            inner[:] = [name for name in inner if name != "__pycache__" and not (root == _LIBRARY and name in _USELESS)]
            paths = (f"{folder}/{name}" for name in names if name.endswith(".py") or root == _REQUIREMENTS)
            yield from (path for path in paths if path not in loaded)


def install() -> None:
    sys.dont_write_bytecode = True
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Archive())
