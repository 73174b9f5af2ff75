"""A user's own function or class, by its file or by its importable name."""

import importlib.machinery
import importlib.util
import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from advsimple.errors import InputError

_loads = itertools.count()


def load_callable(name: str) -> Callable[..., Any]:
    """Return what `name` names: "path/to/file.py:function" or "package.module:function"."""
    source, _, attribute = name.rpartition(":")
    is_file = source.endswith(".py")
    if not (attribute and (is_file or all(map(str.isidentifier, source.split("."))))):
        raise InputError(f"{name!r} must be written as file.py:name, or as package.module:name.")
    path = Path(source).expanduser().resolve() if is_file else None
    if path and not path.is_file():
        raise InputError(f"{source} does not exist or is not a file.")
    try:
        found: Any = _run_file(path) if path else importlib.import_module(source)
    except Exception as error:  # A user's code can raise anything.
        hint = "" if is_file else " A file of your own is named by its path, with .py."
        raise InputError(f"{source} cannot be imported ({error!r}).{hint}") from error
    for part in attribute.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise InputError(f"{source} defines no class or function named {attribute!r}")
    return found


def _run_file(path: Path) -> ModuleType:
    """Run the file as a module of its package, under a name that clashes with no other."""
    packages = list(itertools.takewhile(lambda p: (p / "__init__.py").is_file(), path.parents))
    root = packages[-1] if packages else path.parent
    # The file may also import its neighbours, or its own package, by their plain names.
    folders = [path.parent, root.parent] if packages else [path.parent]
    sys.path.extend(str(folder) for folder in folders if str(folder) not in sys.path)
    importlib.invalidate_caches()
    alias = f"advsimple_custom_{next(_loads)}"
    if packages:
        _run(alias, root / "__init__.py")
    else:
        spec = importlib.machinery.ModuleSpec(alias, None)
        spec.submodule_search_locations = [str(root)]
        sys.modules[alias] = importlib.util.module_from_spec(spec)
    package = importlib.import_module(".".join([alias, *path.parent.relative_to(root).parts]))
    if path.name == "__init__.py":
        return package
    name = f"{package.__name__}.{path.stem.replace('.', '_')}"
    return sys.modules.get(name) or _run(name, path)


def _run(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
