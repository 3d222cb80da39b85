"""Makes plugin.wasm. `tailrace plugin build` runs this in the project, once it has fetched the tool and the packages.
What it prints on standard output is the reason why the build has failed.

Unlike the rest of the SDK, this folder runs on the machine's own Python, which can be as old as 3.9.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import sys
from pathlib import Path

from native import check_packages

SDK = Path(__file__).resolve().parent.parent
#: tailrace/_component.py puts it around an exception of the plugin's top level.
MARK = "\x1etailrace\x1e"
BASE = re.compile(rb"^class\s+\w+(?:\[.*\])?\s*\([^)]*?\b(Transform|Sink)\b", re.MULTILINE)
NOT_CODE = {"sdk", "tests", "plugin.wasm"}


class Refusal(Exception):
    pass


def main(work: Path) -> None:
    # Python's own handler would wait for the tool to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.path.insert(0, str(work / "tool"))
    packages, stage = work / "packages", work / "stage"
    if faults := check_packages(packages):
        raise Refusal("\n".join([*faults, "Only packages in pure Python can; change requirements.txt"]))
    shutil.rmtree(stage, ignore_errors=True)
    try:
        # The tool reads every folder that it is given, and the plugin's top level can write there.
        shutil.copytree(".", stage / "project", ignore=not_code, copy_function=link_or_copy)
        shutil.copytree(SDK / "tailrace", stage / "sdk/tailrace")
        # Without an environment of its own, it would add all that is installed on this machine.
        (stage / "lib/site-packages").mkdir(parents=True)
        os.environ["VIRTUAL_ENV"] = str(stage)
        world = ["-q", "-d", SDK / "wit", "-d", SDK / "build/plugin.wit", "-w", f"tailrace:python/{kind_of(stage)}"]
        shutil.rmtree(work / "bindings", ignore_errors=True)
        componentize_py(*world, "bindings", work / "bindings")
        paths = ["-p", stage / "project", "-p", stage / "sdk", "-p", packages]
        componentize_py(*world, "componentize", *paths, "tailrace._component", "-o", work / "plugin.wasm")
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    shutil.move(work / "plugin.wasm", "plugin.wasm")


def not_code(folder: str, names: list[str]) -> list[str]:
    def is_wanted(path: Path) -> bool:
        if path.name.startswith(".") or path.name == "__pycache__" or (folder == "." and path.name in NOT_CODE):
            return False
        return os.access(path, os.R_OK) and (path.is_file() or (path.is_dir() and not (path / "pyvenv.cfg").exists()))

    return [name for name in names if not is_wanted(Path(folder, name))]


def link_or_copy(source: str, destination: str) -> None:
    """A pipeline's output may lie in the project, and be large."""
    with contextlib.suppress(OSError):
        return os.link(os.path.realpath(source), destination)
    shutil.copyfile(source, destination)


def kind_of(stage: Path) -> str:
    """The world must be chosen before the code can run, and this Python may be too old to parse it."""
    project = stage / "project"
    for files in ([project / "plugin.py"], project.rglob("*.py")):
        sources = (file.read_bytes().removeprefix(b"\xef\xbb\xbf") for file in files)
        kinds = {kind for source in sources for kind in BASE.findall(source)}
        if len(kinds) == 1:
            return "python-sink" if b"Sink" in kinds else "python-transform"
    raise Refusal("plugin.py must define either a `class NAME(Transform)` or a `class NAME(Sink)`")


def componentize_py(*arguments: object) -> None:
    from componentize_py import script  # type: ignore[import-untyped]

    sys.argv[1:] = map(str, arguments)
    try:
        script()
    except AssertionError as failure:
        report = str(failure).split(MARK)
        if len(report) < 3:
            raise Refusal(f"componentize-py failed: {report[0].partition('Stack backtrace:')[0].rstrip()}") from None
        raise Refusal(f"{report[0]}plugin.py failed as it was loaded:\n{report[1]}") from None


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve())
    except (Refusal, OSError) as refusal:
        print(refusal)
