"""Hashes of the code and the files that a job depends on.

A job's code is its function, and every top-level definition that the function uses, directly or
not. Editing any other definition, even in the same file, leaves the job's key as it was.
"""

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
# Two special names of a `Definition`: a whole file, and the file's statements that define no name.
WHOLE_FILE, _ON_IMPORT = "*", ""


class Definition(NamedTuple):
    file: Path
    name: str


class Code:
    """Some statements of one file, without their comments, docstrings and layout."""

    def __init__(self, file: Path, statements: list[ast.stmt]) -> None:
        self.uses = {Definition(file, _ON_IMPORT)}
        # A registry is a dict whose values name code. Its entries count only for the jobs whose
        # options name them, so they are left out of the digest.
        self.entries: list[tuple[str, Definition]] = []
        self._file, self._is_ours = file, file.absolute().is_relative_to(PACKAGE)
        self.digest = digest(self._spell_out(statements))

    def _spell_out(self, node: Any) -> Any:
        """Return a syntax tree as lists and dicts that are the same on every version of Python."""
        match node:
            case list():
                return [self._spell_out(item) for item in node if not _is_docstring(item)]
            case ast.Name() if node.id in parse(self._file):
                self.uses.add(Definition(self._file, node.id))
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    self.uses.update(locate(_imported(self._file, node, alias)))
            case ast.Constant(str(text)) if REFERENCE.fullmatch(text):
                self.uses.update(locate(text))
            case ast.Dict() if self._is_ours:
                node = self._without_entries(node)
            case ast.Call(func=ast.Name("setting")) if self._is_ours:
                # The second argument is the key's description.
                node = ast.Call(node.func, node.args[:1], node.keywords)
            case ast.JoinedStr():
                # Python 3.12 pads some f-strings with empty parts.
                node = ast.JoinedStr([v for v in node.values if getattr(v, "value", None) != ""])
        if not isinstance(node, ast.AST):
            return ascii(node)
        # Newer versions add fields, which are empty in code that runs on all of them.
        fields = {name: value for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, {name: self._spell_out(fields[name]) for name in fields}]

    def _without_entries(self, mapping: ast.Dict) -> ast.Dict:
        rest = ast.Dict([], [])
        for key, value in zip(mapping.keys, mapping.values, strict=True):
            if isinstance(key, ast.Constant) and (found := REFERENCE.search(ast.unparse(value))):
                self.entries += [(str(key.value), each) for each in locate(found[0])]
            else:
                rest.keys.append(key)
                rest.values.append(value)
        return rest


@cache
def parse(file: Path) -> dict[str, list[ast.stmt]]:
    """Return the statements that define each top-level name of a Python file."""
    try:
        body = ast.parse(file.read_bytes()).body
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from error
    statements = {WHOLE_FILE: body}
    for statement in body:
        for name, part in _defined(statement):
            statements.setdefault(name, []).append(part)
    return statements


@cache
def code_of(definition: Definition) -> Code:
    return Code(definition.file, parse(definition.file).get(definition.name, []))


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def docstring_of(reference: str) -> str:
    """Return a function's docstring, without importing its module."""
    file, name = locate(reference)[-1]
    (function,) = parse(file)[name]
    assert isinstance(function, ast.FunctionDef)
    return ast.get_docstring(function) or ""


@cache
def locate(reference: str) -> list[Definition]:
    """Return what importing `advsimple.some.module:name` runs, and last the definition itself."""
    top, *parts = re.split("[.:]", reference)
    if top != PACKAGE.name:
        return []
    found, path = [], PACKAGE
    while True:
        # A package that imports its names lazily lists them in a stub.
        files = path / "__init__.pyi", path / "__init__.py", path.with_suffix(".py")
        found += [Definition(file, _ON_IMPORT) for file in files if file.is_file()][:1]
        if not (parts and _is_module(path / parts[0])):
            return [*found, Definition(found[-1].file, parts[0] if parts else WHOLE_FILE)]
        path /= parts.pop(0)


@cache
def reached(start: Definition, names: frozenset[str] | None = None) -> frozenset[Definition]:
    """Return `start` and the definitions that it uses, directly or not.

    A registry's entry counts only if its key is in `names`. If `names` is None, every entry counts.
    """
    seen, waiting = set[Definition](), [start]
    while waiting:
        file, name = definition = waiting.pop()
        if definition not in seen and name in parse(file):
            seen.add(definition)
            code = code_of(definition)
            waiting += code.uses - seen
            waiting += (entry for key, entry in code.entries if names is None or key in names)
    return frozenset(seen)


def imported_files(script: Path) -> set[Path]:
    """Return a user's script, and the package's files whose code it uses."""
    return {definition.file for definition in reached(Definition(script, WHOLE_FILE))}


@cache
def code_hash(definitions: frozenset[Definition]) -> str:
    return digest(sorted((each.name, code_of(each).digest) for each in definitions))


def content_hash(path: Path) -> str:
    """Hash a file, or the names and contents of a folder's visible files, through links."""
    total = hashlib.sha256()
    for file in _visible_files(path, frozenset()):
        with file.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
        total.update(os.fsencode(file.relative_to(path).as_posix()))
    return total.hexdigest()


def fingerprint(path: Path, hash_content: Callable[[Path], str] = content_hash) -> str:
    """Hash a file or a folder. In Python files, comments and layout do not count."""
    is_code = path.suffix == ".py" and path.is_file()
    return code_of(Definition(path, WHOLE_FILE)).digest if is_code else hash_content(path)


def download_mark(file: Path) -> Path:
    """Return the empty file whose presence says that `file` is still as we downloaded it."""
    return file.with_name(f".{file.name}.{content_hash(file)[:20]}.downloaded")


def _defined(statement: ast.stmt) -> list[tuple[str, ast.stmt]]:
    """Return each name that a top-level statement defines, with the part that defines it."""
    match statement:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return [(name, statement)]
        case ast.Import(aliases):
            return [(a.asname or a.name.partition(".")[0], ast.Import([a])) for a in aliases]
        case ast.ImportFrom(module, aliases, level):
            return [(a.asname or a.name, ast.ImportFrom(module, [a], level)) for a in aliases]
        case ast.Assign([target]) | ast.AnnAssign(target) | ast.AugAssign(target):
            targets = target.elts if isinstance(target, ast.Tuple) else [target]
            return [(getattr(each, "id", _ON_IMPORT), statement) for each in targets]
    return [] if _is_docstring(statement) else [(_ON_IMPORT, statement)]


def _imported(file: Path, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """Return the dotted name of what an import brings in."""
    if isinstance(statement, ast.Import):
        return alias.name
    # Only the package's stubs import from their own folder.
    folder = file.parent.relative_to(PACKAGE.parent).parts if file.suffix == ".pyi" else ()
    return ".".join(filter(None, [*folder, statement.module, alias.name]))


@cache
def _is_module(path: Path) -> bool:
    # Some file systems ignore case, and `Kernel` must not be taken for kernel.py.
    return any(child.stem == path.name for child in path.parent.glob("*"))


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _visible_files(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for child in sorted(path.glob("[!.]*")):
            yield from _visible_files(child, above | {real})
