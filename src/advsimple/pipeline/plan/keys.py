"""Hashes of the code and the files that a job depends on."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from advsimple.errors import InputError

PACKAGE = Path(__file__).parents[2]
# Code that is named in a string, so that it is imported only when it is needed.
REFERENCE = re.compile(r"advsimple(\.\w+)+:\w+")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


class Source(NamedTuple):
    # Of the code without its comments, docstrings, layout and registry entries.
    digest: str
    # The package's files that it imports.
    imports: list[Path]
    # A registry is a dict whose values name code. These are its entries' files, by their names.
    entries: list[tuple[str, Path]]
    docstrings: dict[str, str]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def module_file(reference: str) -> Path:
    """Return the file of `advsimple.some.module:name`."""
    return _files_of(reference.partition(":")[0])[-1]


@cache
def imported_files(script: Path, names: frozenset[str] | None = None) -> frozenset[Path]:
    """Return `script` and the package's files that it imports, directly or not.

    Of a registry, only the entries in `names` count, or all if that is None.
    """
    seen, waiting = set(), [script]
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            source = parse(path)
            waiting += source.imports
            waiting += (file for name, file in source.entries if names is None or name in names)
    return frozenset(seen)


def content_hash(path: Path) -> str:
    """Hash a file, or the names and contents of a folder's visible files, through links."""
    total = hashlib.sha256()
    for file in _visible_files(path, frozenset()):
        with file.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
        total.update(os.fsencode(file.relative_to(path)))
    return total.hexdigest()


def fingerprint(path: Path, hash_content: Callable[[Path], str] = content_hash) -> str:
    """Hash a file or a folder. In Python files, comments and layout do not count."""
    return parse(path).digest if path.suffix == ".py" and path.is_file() else hash_content(path)


def download_mark(file: Path) -> Path:
    """Return the empty file whose presence says that `file` is still as we downloaded it."""
    return file.with_name(f".{file.name}.{content_hash(file)[:20]}.downloaded")


@cache
def parse(path: Path) -> Source:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    is_ours = path.absolute().is_relative_to(PACKAGE)
    modules, entries, docstrings = [], [], {}
    waiting: list[ast.AST] = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Import():
                modules += [alias.name for alias in node.names]
            case ast.ImportFrom(level=0):
                modules += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Constant(str(text)) if REFERENCE.fullmatch(text):
                modules.append(text.partition(":")[0])
            case ast.Dict() if is_ours:
                entries += _take_entries(node)
            case ast.Call(func=ast.Name("setting")) if is_ours:
                del node.args[1:]  # The key's description.
        if isinstance(node, _DOCUMENTED) and (docstring := ast.get_docstring(node)) is not None:
            docstrings[getattr(node, "name", "")] = docstring
            del node.body[0]
        waiting += ast.iter_child_nodes(node)
    imports = [file for module in modules for file in _files_of(module)]
    return Source(digest(ast.unparse(tree)), imports, entries, docstrings)


def _take_entries(mapping: ast.Dict) -> list[tuple[str, Path]]:
    """Remove and return the entries that name code, so that adding one changes no other's key."""
    entries = []
    for key, value in list(zip(mapping.keys, mapping.values, strict=True)):
        if isinstance(key, ast.Constant) and (found := REFERENCE.search(ast.unparse(value))):
            entries += [(str(key.value), file) for file in _files_of(found[0].partition(":")[0])]
            mapping.keys.remove(key)
            mapping.values.remove(value)
    return entries


@cache
def _files_of(module: str) -> list[Path]:
    """Return the package's files that importing `module` runs, its own last."""
    top, *parts = module.split(".")
    if top != PACKAGE.name:
        return []
    public = _public_names()
    if not parts:
        return [file for name in public for file in _files_of(f"{top}.{name}")]
    parts = public.get(parts[0], parts[:1]) + parts[1:]
    stems = [PACKAGE.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    files = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    return [file for file in files if file.is_file()]


@cache
def _public_names() -> dict[str, list[str]]:
    """Return the module behind each name that `import advsimple` offers."""
    lines = ast.parse((PACKAGE / "__init__.pyi").read_bytes()).body
    imports = [line for line in lines if isinstance(line, ast.ImportFrom)]
    return {a.name: (i.module or a.name).split(".") for i in imports for a in i.names}


def _visible_files(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for child in sorted(path.glob("[!.]*")):
            yield from _visible_files(child, above | {real})
