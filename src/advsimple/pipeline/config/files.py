"""Reading config files so that each value stays as text, until its key's type is known.

YAML itself would turn the label `010` into 8, and the folder `2024_01` into 202401.
"""

import argparse
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from advsimple.errors import InputError

_MOST_VALUES = 100_000


class _Scalar(NamedTuple):
    text: str
    value: Any

    def __repr__(self) -> str:
        return self.text


class _Constructor(SafeConstructor):
    def keep_text(self, node: Any) -> _Scalar:
        # YAML 1.2 reads `no` as text, which a factory would take for true.
        if node.style is None and node.value.lower() in ("yes", "no", "on", "off"):
            return _Scalar(node.value, self.bool_values[node.value.lower()])
        return _Scalar(node.value, SafeConstructor.yaml_constructors[node.tag](self, node))


for _kind in ("str", "bool", "int", "float", "timestamp"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_kind}", _Constructor.keep_text)


def read_yaml(source: Path | str) -> Any:
    """Read a file or a text. Unlike Snakemake's reader, this refuses a key that is repeated."""
    content = source.read_bytes() if isinstance(source, Path) else source
    return _resolve(_parse(source, content), iter(range(_MOST_VALUES)), as_text=True)


@cache
def _parse(source: Path | str, content: bytes | str) -> Any:
    """Parsing is slow, so each file is parsed again only if its `content` has changed."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return yaml.load(source)
    except YAMLError as error:
        problem = " ".join(str(error).partition("To suppress")[0].split())
        raise InputError(f"{source} is not valid YAML: {problem}") from error


def read_given(files: Iterable[Path], assignments: Iterable[str]) -> dict[str, Any]:
    """Return the keys of `--configfile`, with those of `--config` laid over them."""
    given: dict[str, Any] = {}
    for file in files:
        given = merge(given, read_yaml(Path(file)) or {})
    for key, _, text in (assignment.partition("=") for assignment in assignments):
        is_yaml = text.startswith(("{", "[", "'", '"'))
        given = merge(given, {key: read_yaml(text) if is_yaml else text or None})
    return given


def refuse_repeated_flags(words: list[str]) -> None:
    """Snakemake keeps only the last `--config` and the last `--configfile`, without a word."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", "-C", nargs="*", action="append")
    parser.add_argument("--configfile", "--configfiles", nargs="*", action="append")
    for flag, groups in vars(parser.parse_known_args(words)[0]).items():
        *earlier, last = groups or [[]]
        kept = {word.partition("=")[0] for word in last}
        if lost := [
            word for group in earlier for word in group if word.partition("=")[0] not in kept
        ]:
            whole = " ".join([*lost, *last])
            raise InputError(f"a second --{flag} would drop the first. Write --{flag} {whole}")


def merge(base: Any, override: Any) -> Any:
    """Merge mappings key by key. Any other value, lists and null included, replaces."""
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: merge(base.get(key), value) for key, value in override.items()}


def _resolve(node: Any, allowance: Iterator[int], as_text: bool) -> Any:
    if next(allowance, None) is None:
        raise InputError(f"the config's aliases expand to over {_MOST_VALUES:,} values.")
    if isinstance(node, _Scalar):
        return node.text if as_text else node.value
    if isinstance(node, list):
        return [_resolve(item, allowance, as_text) for item in node]
    if not isinstance(node, dict):
        return node
    # A factory's `arguments` have no declared types, so they keep the types that YAML gives them.
    items = {str(_resolve(key, allowance, True)): item for key, item in node.items()}
    return {k: _resolve(item, allowance, as_text and k != "arguments") for k, item in items.items()}
