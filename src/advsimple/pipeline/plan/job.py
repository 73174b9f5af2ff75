"""A job: a function, its options, and named inputs and outputs."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel

from advsimple.options import Options
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.keys import (
    REFERENCE,
    WHOLE_FILE,
    Definition,
    code_hash,
    content_hash,
    digest,
    fingerprint,
    locate,
    reached,
)
from advsimple.pipeline.plan.store import Result, header_of

# One output of another job, a file that no job makes, or lists and mappings of those.
Input: TypeAlias = "Artifact | Path | Sequence[Input] | Inputs"
Inputs: TypeAlias = Mapping[str, Input]
# From a job's options and the numbers of training and test images, to the most gradients of a
# network that the job takes. A run that a CPU could never finish is refused by this count.
Gradients: TypeAlias = Callable[[Any, int, int], int]
# Both hashes share one cache, so that planning reads a user's data set once.
_content_hash = cache(content_hash)
_fingerprint = cache(partial(fingerprint, hash_content=_content_hash))


@dataclass(frozen=True)
class JobContext:
    key: str
    # The hash of the job's code.
    code: str
    # Where the job may keep partial work.
    folder: Path
    # The hash of the inputs' content. A forced rerun can change an input and leave its key alone.
    inputs: str
    execution: Execution
    # Returns the hash of each file that a user's code has read so far.
    files_read: Callable[[], dict[str, str]] = dict
    # Sentences about the data, which each result passes on until they reach a table's note.
    notes: Sequence[str] = ()

    def provenance(self, options: Options) -> dict[str, Any]:
        """Return the facts that the header of each of the job's results must hold."""
        facts = {"code": self.code, "key": self.key, "inputs": self.inputs}
        return facts | {
            "settings": options.model_dump(mode="json"),
            "files_read": self.files_read(),
            "notes": list(self.notes),
        }


class JobDescription(BaseModel):
    title: str
    # The run's folder under results/.
    home: Path
    # As `advsimple.module:function`.
    function: str
    # The options' class, written the same way, and their JSON.
    options: tuple[str, str]
    # Paths, or lists and mappings of them, by the names of the function's parameters.
    inputs: dict[str, Any] = {}
    outputs: dict[str, Path]
    # None for the job that updates the run's folder, which has no key.
    result: Result | None = None
    code: str = ""
    # The hash that each file had when the key was made.
    contents: dict[Path, str] = {}
    runs_user_code: bool = False
    execution: Execution = Execution()
    # Whether to make the result again, even if the store has it.
    forced: bool = False


@dataclass(frozen=True)
class JobKind:
    """A kind of job. The Snakemake rule of the same name takes its paths from here."""

    # The rule's name, and then its wildcards, as in `train/{dataset}/{model}`.
    title: str
    # As `advsimple.module:function`. Its parameters name the inputs and outputs that it gets.
    function: str
    # Paths under results/<name>/, by the names that the function has for them.
    outputs: dict[str, str]
    gradients: Gradients | None = None


@dataclass(frozen=True)
class Artifact:
    job: "Job"
    name: str

    @property
    def path(self) -> Path:
        return self.job.outputs[self.name]


@dataclass(frozen=True, eq=False)
class Job:
    # The run's folder under results/.
    home: Path
    # Its rule, and then its wildcards, as in `train/mnist/rbf`.
    title: str
    function: str
    options: Options
    inputs: Inputs
    outputs: dict[str, Path]
    gradients: Gradients | None = None

    def __getitem__(self, name: str) -> Artifact:
        return Artifact(self, name)

    @property
    def key(self) -> str:
        return self.keys[-1]

    @cached_property
    def keys(self) -> list[str]:
        """Hash the job's options, its code, and the keys or contents of its inputs.

        That hash is the first key. A result's header lists the files that a user's code read while
        making the result. If any of those files has changed since, a further key is added, which
        hashes the previous key and the files' present content. The last key is the job's own.
        """

        def identify(leaf: Artifact | Path) -> str:
            return _fingerprint(leaf) if isinstance(leaf, Path) else f"{leaf.job.key}/{leaf.name}"

        keys = [digest([self.function, self._options, self._code, _map(identify, self.inputs)])]
        while self._user_code and (changed := self._changed_files(keys[-1])):
            keys.append(digest([keys[-1], changed]))
        return keys

    @cached_property
    def result(self) -> Result:
        made_from = {path: job.key for job in self.parents for path in job.result.headers}
        return Result(self.key, self.outputs, made_from)

    @cached_property
    def needs(self) -> dict[str, list[Artifact]]:
        """The results of other jobs, under the names of the inputs that hold them."""
        return {
            name: [leaf for leaf in _leaves(value) if isinstance(leaf, Artifact)]
            for name, value in self.inputs.items()
        }

    @property
    def measurements(self) -> list[Artifact]:
        """The inputs that are measurements, and not figures or tables."""
        needs = (need for needs in self.needs.values() for need in needs)
        return [need for need in needs if "provenance" not in need.job.outputs]

    @cached_property
    def parents(self) -> list["Job"]:
        return list(dict.fromkeys(need.job for needs in self.needs.values() for need in needs))

    @cached_property
    def lineage(self) -> dict["Job", None]:
        """This job and all that it depends on."""
        return {job: None for parent in self.parents for job in parent.lineage} | {self: None}

    @cached_property
    def change(self) -> str:
        """Say what has changed since the job's output files were made, if anything has."""
        if not self.result.is_outdated():
            return ""
        header = header_of(self.result.headers[0])
        if "key" not in header:
            return "the file in its place has no key"
        if self.result.has_key():
            return "one of its files is missing or was changed"
        old, new = header.get("settings", {}), json.loads(self._options[1])
        changed = [name for name in new if name in old and old[name] != new[name]]
        changed += self._changed_files(header["key"])
        changed += ["its code"] * (header.get("code") != self._code)
        return f"changed: {', '.join(changed) or 'its inputs'}"

    def reason(self) -> str:
        """Say why the job runs, given that Snakemake has chosen to run it."""
        is_there = all(map(Path.exists, self.outputs.values()))
        reason = self.change or ("an input is newer" if is_there else "missing")
        return reason + "; the store has a copy" * self.result.is_stored()

    def describe(self) -> JobDescription:
        paths = _map(lambda leaf: leaf if isinstance(leaf, Path) else leaf.path, self.inputs)
        files = {definition.file for definition in self._definitions} | set(self._files)
        return JobDescription(
            title=self.title,
            home=self.home,
            function=self.function,
            options=self._options,
            inputs=paths,
            outputs=self.outputs,
            result=self.result,
            code=self._code,
            contents={file: _content_hash(file) for file in files},
            runs_user_code=bool(self._user_code),
        )

    def _changed_files(self, key: str) -> dict[str, str]:
        places = [*Result(key, self.outputs, {}).stored.values(), *self.outputs.values()]
        header = next((h for h in map(header_of, places) if h.get("key") == key), {})
        now = {file: _fingerprint(Path(file)) for file in header.get("files_read", {})}
        return {file: now[file] for file in now if now[file] != header["files_read"][file]}

    @cached_property
    def _options(self) -> tuple[str, str]:
        return serialise(self.options)

    @cached_property
    def _files(self) -> list[Path]:
        return [leaf for leaf in _leaves(self.inputs) if isinstance(leaf, Path)]

    @cached_property
    def _user_code(self) -> list[Path]:
        return [file for file in self._files if file.suffix == ".py"]

    @cached_property
    def _definitions(self) -> frozenset[Definition]:
        """The job's function, its options' class, the code its options name, and all they use."""
        kind, text = self._options
        # The registries' entry `user` is the one that loads a user's code.
        names = frozenset([*_strings(json.loads(text)), *["user"] * bool(self._user_code)])
        references = filter(REFERENCE.fullmatch, (self.function, kind, *names))
        ours = (reached(start, names) for reference in references for start in locate(reference))
        theirs = (reached(Definition(file, WHOLE_FILE)) for file in self._user_code)
        return frozenset().union(*ours, *theirs)

    @cached_property
    def _code(self) -> str:
        return code_hash(self._definitions)


def serialise(options: Options) -> tuple[str, str]:
    return f"{type(options).__module__}:{type(options).__name__}", options.model_dump_json()


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def _map(function: Callable[[Any], Any], value: "Input") -> Any:
    if isinstance(value, Artifact | Path):
        return function(value)
    if isinstance(value, Mapping):
        return {name: _map(function, item) for name, item in value.items()}
    return [_map(function, item) for item in value]


def _leaves(value: "Input") -> list[Artifact | Path]:
    found: list[Artifact | Path] = []
    _map(found.append, value)
    return found
