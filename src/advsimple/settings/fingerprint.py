"""Hashes of the code and files that a job depends on."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from advsimple.errors import InputError

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


@cache
def code_hash(script: Path, roots: tuple[Path, ...]) -> str:
    """Hash `script` and all that it imports from `roots`, directly or not.

    Comments, docstrings and layout do not count.
    """
    seen, waiting = set(), [script]
    while waiting:
        path = waiting.pop()
        if path not in seen:
            seen.add(path)
            waiting += [file for name in _parse(path)[1] for file in _files_of(name, roots)]
    return hashlib.sha256("".join(sorted(_parse(path)[0] for path in seen)).encode()).hexdigest()


@cache
def content_hash(path: Path) -> str:
    """Hash a file, or the names and contents of a folder's visible files."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
            digest.update(file.relative_to(path).as_posix().encode())
    return digest.hexdigest()


@cache
def _parse(path: Path) -> tuple[str, list[str]]:
    """Return a module's code in a normal form, and the names that it may import."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        elif isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return ast.unparse(tree), names


@cache
def _files_of(name: str, roots: tuple[Path, ...]) -> tuple[Path, ...]:
    """Return the files that importing `name` runs: the module's, and each of its packages'."""

    def candidates() -> Iterator[Path]:
        parts = name.split(".")
        for root in roots:
            for depth in range(1, len(parts) + 1):
                stem = root.joinpath(*parts[:depth])
                yield from (stem / "__init__.py", stem.with_suffix(".py"))

    return tuple(path for path in candidates() if path.is_file())
