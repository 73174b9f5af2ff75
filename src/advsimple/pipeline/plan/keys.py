"""Hashes of the code and files that a job depends on."""

import ast
import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import advsimple
from advsimple.errors import InputError

LIBRARY = Path(advsimple.__file__).parents[1]
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)
# Registries name their entries in strings, so that nothing is imported early.
_REFERENCE = re.compile(r"(advsimple(?:\.\w+)+):\w+")


class Source(NamedTuple):
    # Of the code in a normal form, without comments, descriptions or layout.
    digest: str
    # The dotted names that it may import, each with its number of leading dots.
    imports: list[tuple[int, str]]
    docstrings: dict[str, str]


def module_file(reference: str) -> Path:
    """Return the file of `advsimple.some.module:name`."""
    return LIBRARY.joinpath(*reference.partition(":")[0].split(".")).with_suffix(".py")


@cache
def imported_files(script: Path) -> frozenset[Path]:
    """Return `script` and all that it imports, directly or not, from beside it or the library."""
    roots = (LIBRARY,) if script.is_relative_to(LIBRARY / "advsimple") else _roots_of(script)
    packages = itertools.takewhile(
        Path.exists, (folder / "__init__.py" for folder in script.parents)
    )
    seen, waiting = set(), [script, *(file for file in packages if str(file) != advsimple.__file__)]
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            for dots, name in parse(path).imports:
                waiting += _files_of(name, (path.parents[dots - 1],) if dots else roots)
    return frozenset(seen)


def content_hash(path: Path) -> str:
    """Hash a file, or the names and contents of a folder's visible files, through links."""
    digest = hashlib.sha256()
    for file in _visible_files(path, frozenset()):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
        digest.update(os.fsencode(file.relative_to(path)))
    return digest.hexdigest()


def download_mark(file: Path) -> Path:
    """Return the empty file whose presence says that `file` is still as we downloaded it."""
    return file.with_name(f".{file.name}.{content_hash(file)[:20]}.downloaded")


@cache
def parse(path: Path) -> Source:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    imports, docstrings = [], {}
    waiting: list[ast.AST] = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Import():
                for alias in node.names:
                    # Any of the public names may be used after a plain `import advsimple`.
                    public = advsimple.__all__ if alias.name == "advsimple" else []
                    imports += [(0, alias.name), *((0, f"advsimple.{name}") for name in public)]
            case ast.ImportFrom():
                package = f"{node.module}." if node.module else ""
                imports += [(node.level, package + alias.name) for alias in node.names]
            case ast.Constant(str(text)) if reference := _REFERENCE.fullmatch(text):
                imports.append((0, reference[1]))
            case ast.If(test=ast.Name("TYPE_CHECKING")):
                node.body = []
            case ast.Call(func=ast.Name("setting")) if path.is_relative_to(LIBRARY):
                del node.args[1:]
        if isinstance(node, _DOCUMENTED) and (docstring := ast.get_docstring(node)) is not None:
            docstrings[getattr(node, "name", "")] = docstring
            del node.body[0]
        waiting += ast.iter_child_nodes(node)
    return Source(hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), imports, docstrings)


def _roots_of(script: Path) -> tuple[Path, ...]:
    """A user's file can import its neighbours, its own package, and the library."""
    top = next(folder for folder in script.parents if not (folder / "__init__.py").exists())
    return script.parent, top, Path.cwd(), LIBRARY


@cache
def _files_of(name: str, roots: tuple[Path, ...]) -> list[Path]:
    """Return the files that importing `name` runs: the module's, and each of its packages'."""
    parts = name.split(".")
    if parts[0] == "advsimple" and parts[1:] and parts[1] in advsimple.__all__:
        parts = ["advsimple", *advsimple._HOMES[parts[1]].split(".")]
    stems = [root.joinpath(*parts[:depth]) for root in roots for depth in range(len(parts) + 1)]
    files = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    # The top module only lists names, and a new name should retrain nothing.
    return [file for file in files if file.is_file() and str(file) != advsimple.__file__]


def _visible_files(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for child in sorted(path.glob("[!.]*")):
            yield from _visible_files(child, above | {real})
