"""A user's function or class, written `file.py:name` or `package.module:name`."""

import re
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from advsimple.models.published import OUR_FACTORIES
from advsimple.options import existing


def source_files(reference: str) -> list[Path]:
    """Return the file that defines `reference`, unless advsimple or a library defines it."""
    if reference in OUR_FACTORIES:
        return []
    place = reference.rpartition(":")[0]
    if place.endswith(".py"):
        return [Path(place).expanduser()]
    top, *rest = place.split(".")
    spec = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path]) or find_spec(top)
    if spec is None:
        raise ValueError(f"there is no module {top!r}. Install it, or write file.py:name.")
    stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    files = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
    found = [file for file in files or [Path(spec.origin or "")] if file.is_file()]
    return [file for file in found if not file.is_relative_to(sys.prefix) and file.suffix == ".py"]


def defined(reference: str) -> str:
    place, _, name = reference.rpartition(":")
    if not re.fullmatch(r".+\.py|\w+(\.\w+)*", place) or not name:
        raise ValueError(f"write {reference!r} as file.py:name or package.module:name.")
    for file in source_files(reference):
        text = Path(existing(str(file))).read_bytes()
        if name.partition(".")[0].encode() not in text and b"import *" not in text:
            raise ValueError(f"{file} defines no {name!r}.")
    return reference


Reference = Annotated[str, AfterValidator(defined)]
