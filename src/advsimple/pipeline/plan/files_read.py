"""Which files a user's code imports or loads. They are known only once the code has run."""

import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from advsimple.pipeline.plan.keys import PACKAGE, fingerprint, imported_files

_LIBRARIES = (str(PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages())
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_NOT_THE_USERS = [Path(folder).resolve() for folder in (*_LIBRARIES, *site.getsitepackages())]
_NOT_THE_USERS += map(Path, _SYSTEM)


class FilesRead:
    """Watches this process from now on. Call the object to get the hash of each file read so far.

    Python reports the files that it opens. Compiled libraries such as safetensors do not, so any
    file whose name the user's code holds, or passes to a function, counts as well.
    """

    def __init__(self) -> None:
        # The modification time of each file, when the file was first seen.
        self._read: dict[str, int] = {}
        self._written: set[str] = set()
        sys.addaudithook(self._on_event)
        sys.settrace(self._on_call)

    def __call__(self) -> dict[str, str]:
        found = {}
        for name, date in list(self._read.items()):
            if name not in self._written and (path := Path(name)).is_file():
                for file in imported_files(path) if path.suffix == ".py" else [path]:
                    found[_portable(file)] = fingerprint(file)
                if path.stat().st_mtime_ns != date:
                    found[_portable(path)] = "edited while the job ran"
        return found

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(name := arguments[0], str | os.PathLike):
            if arguments[2] & (os.O_WRONLY | os.O_CREAT):
                self._written.add(os.path.abspath(name))  # noqa: PTH100
            elif any(_is_users(frame) for frame, _ in traceback.walk_stack(sys._getframe())):
                self._note([name])

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        if _is_users(frame):
            code, frame.f_trace_lines = frame.f_code, False
            held = [code.co_filename, *code.co_consts, *frame.f_locals.values()]
            self._note(held)
            self._note(held, beside=code.co_filename)
            # Python then calls this again when the user's function returns, with its variables set.
            return self._on_call
        if frame.f_back and _is_users(frame.f_back):
            self._note(frame.f_locals.values())
        return None

    def _note(self, values: Iterable[object], beside: str = "") -> None:
        for value in values:
            # isinstance would make a lazy object load itself.
            if issubclass(type(value), str | Path) and (name := _users_file(str(value), beside)):
                self._read.setdefault(name, _date_of(name))


def _is_users(frame: FrameType) -> bool:
    return bool(_users_file(frame.f_code.co_filename, "")) and (
        frame.f_globals.get("__name__") != "__main__"
    )


@cache
def _users_file(name: str, beside: str) -> str | None:
    path = Path(beside).parent / name
    # `name` can be any text. Path.is_file raises on some texts, and this function never does.
    if not os.path.isfile(path) or path.suffix == ".pyc":  # noqa: PTH113
        return None
    is_foreign = any(map(path.resolve().is_relative_to, _NOT_THE_USERS))
    return None if is_foreign else os.path.abspath(path)  # noqa: PTH100


@cache
def _date_of(name: str) -> int:
    return Path(name).stat().st_mtime_ns


def _portable(path: Path) -> str:
    """Name the study's own files from its folder, so that moving it reruns nothing."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
