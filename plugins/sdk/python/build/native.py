"""Finds the packages that can't work in a plugin, which runs no code that was compiled for this machine."""

from __future__ import annotations

import re
import subprocess
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

NATIVE = (".so", ".pyd")
WITH_SOCKETS = {"aiohttp", "httplib2", "httpcore", "urllib3"}


def check_packages(folder: Path) -> list[str]:
    """Takes the native code out, and names the packages that then can't be imported. Others have a fallback."""
    packages = sorted(distributions(path=[str(folder)]), key=name_of)
    for path in list(folder.rglob("*")):
        if path.is_file() and (path.suffix in NATIVE or path.parent.suffix in (".libs", ".dylibs")):
            path.unlink()
    refused = []
    for package in packages:
        modules, subject = native_modules(package), described(package, packages)
        if not all(can_import(module, folder) for module in modules):
            refused.append(f"{subject} needs native code, which can't be bundled")
        elif modules:
            print(f"note: {subject} is bundled without its native code, which it may need", file=sys.stderr)
        elif name_of(package) in WITH_SOCKETS:
            print(f"note: {subject} needs sockets, which a plugin lacks; use `tailrace.http`", file=sys.stderr)
    return refused


def native_modules(package: Distribution) -> set[str]:
    """Those at the top level that are native, or have a native part."""
    tops = {file.parts[0] for file in package.files or () if file.suffix in NATIVE}
    modules = {top.partition(".")[0] for top in tops if not top.endswith(".libs")}
    # mypyc's shared part is used only by the modules that it compiled, whose sources lie beside them.
    return {module for module in modules if module and not module.endswith("__mypyc")}


def can_import(module: str, folder: Path) -> bool:
    code = "import sys; sys.path.insert(0, sys.argv[1]); __import__(sys.argv[2])"
    command = [sys.executable, "-I", "-S", "-B", "-c", code, str(folder), module]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def described(package: Distribution, packages: list[Distribution]) -> str:
    name = name_of(package)
    users = [name_of(other) for other in packages if name in requirements_of(other)]
    return f"`{name}` {package.version}" + (f", which `{users[0]}` requires," if users else "")


def requirements_of(package: Distribution) -> set[str]:
    return {normal(re.split(r"[^\w.-]", line)[0]) for line in package.requires or () if "extra ==" not in line}


def name_of(package: Distribution) -> str:
    return normal(package.metadata["Name"])


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
