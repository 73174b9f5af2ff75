"""A job: a function, its options, and named inputs and outputs."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias

from advsimple.options import Options
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.keys import content_hash, imported_files, module_file, parse
from advsimple.pipeline.plan.store import STORE, Receipt, leads_to

# One output of another job, a file that no job makes, or lists and mappings of those.
Input: TypeAlias = "Artifact | Path | Sequence[Input] | Inputs"
Inputs: TypeAlias = Mapping[str, Input]
_content_hash = cache(content_hash)


@dataclass(frozen=True)
class Artifact:
    job: "Job"
    name: str

    @property
    def path(self) -> Path:
        return self.job.paths[self.name]


@dataclass(frozen=True, eq=False)
class Job:
    # The run's folder under results/.
    home: Path
    # The job's place under logs/, which starts with its rule.
    title: str
    # As `advsimple.module:function`. It is called with the inputs and outputs that it names.
    function: str
    options: Options
    inputs: Inputs
    # Each output's documented path.
    outputs: Mapping[str, Path]
    # A figure or table is written to those paths. For other jobs they are links into the store.
    stored: bool = True

    def __getitem__(self, name: str) -> Artifact:
        return Artifact(self, name)

    @cached_property
    def key(self) -> str:
        """Hash the job's options, its code, and the keys or contents of its inputs."""

        def identify(leaf: Artifact | Path) -> str:
            if isinstance(leaf, Artifact):
                return f"{leaf.job.key}/{leaf.name}"
            return "code" if leaf.suffix == ".py" else _content_hash(leaf)

        return _digest([self.function, self._options, self._code_hash, _map(identify, self.inputs)])

    @cached_property
    def paths(self) -> dict[str, Path]:
        if not self.stored:
            return dict(self.outputs)
        return {
            name: STORE / self.key / f"{name}{path.suffix}" for name, path in self.outputs.items()
        }

    @cached_property
    def needs(self) -> dict[str, list[Artifact]]:
        """The results of other jobs, under the names of the inputs that hold them."""
        return {
            name: [leaf for leaf in _leaves(value) if isinstance(leaf, Artifact)]
            for name, value in self.inputs.items()
        }

    @property
    def measurements(self) -> list[Artifact]:
        """The stored results that it reads."""
        return [need for needs in self.needs.values() for need in needs if need.job.stored]

    @cached_property
    def parents(self) -> list["Job"]:
        return list(dict.fromkeys(need.job for needs in self.needs.values() for need in needs))

    @cached_property
    def lineage(self) -> dict["Job", None]:
        """This job and all that it depends on."""
        return {job: None for parent in self.parents for job in parent.lineage} | {self: None}

    @cached_property
    def links(self) -> dict[Path, Path]:
        """The documented paths of this job's files, and where each must lead."""
        if not self.stored:
            return {}
        return {self.outputs[name]: path for name, path in self.paths.items()} | {
            self.home / "logs" / f"{self.title}.log": STORE / self.key / "job.log",
            self.home / "benchmarks" / f"{self.title}.tsv": self.benchmark,
        }

    @property
    def benchmark(self) -> Path:
        if self.stored:
            return STORE / self.key / "benchmark.tsv"
        return self.home / "benchmarks/reporting" / f"{self.title}.tsv"

    @cached_property
    def receipt(self) -> Receipt:
        folder = STORE / self.key if self.stored else self.home / "receipts" / self.title
        return Receipt(folder, self.key, [parent.receipt.folder for parent in self.parents])

    @cached_property
    def current(self) -> bool:
        """Whether the job has finished, on its inputs as they now are. Dates play no part."""
        return self.receipt.holds() and (self.stored or self.linked)

    @property
    def linked(self) -> bool:
        return all(job._own_links_hold for job in self.lineage)

    def order(
        self, site: Execution, place: Callable[[Artifact], Path] = lambda need: need.path
    ) -> dict[str, Any]:
        """Return all that the entry point needs to run the job; see `study.run`."""
        files = [*self._code, *self._files]
        return {
            "title": self.title,
            "code": self._code_hash,
            "site": site,
            "function": self.function,
            "options": self._options,
            "inputs": _map(
                lambda leaf: place(leaf) if isinstance(leaf, Artifact) else leaf, self.inputs
            ),
            "outputs": self.paths,
            "receipt": self.receipt,
            "links": {} if self.stored else links_of(self.lineage),
            "contents": {file: _content_hash(file) for file in files},
        }

    @cached_property
    def _own_links_hold(self) -> bool:
        return all(leads_to(link, target) for link, target in self.links.items())

    @cached_property
    def _options(self) -> tuple[str, str]:
        kind = type(self.options)
        return f"{kind.__module__}:{kind.__name__}", self.options.model_dump_json()

    @cached_property
    def _files(self) -> list[Path]:
        return [leaf for leaf in _leaves(self.inputs) if isinstance(leaf, Path)]

    @cached_property
    def _code(self) -> set[Path]:
        scripts = [module_file(self.function), module_file(self._options[0])]
        scripts += [file.absolute() for file in self._files if file.suffix == ".py"]
        return {file for script in scripts for file in imported_files(script)}

    @cached_property
    def _code_hash(self) -> str:
        return _digest(sorted(parse(file).digest for file in self._code))


def links_of(jobs: Iterable[Job]) -> dict[Path, Path]:
    return {link: target for job in jobs for link, target in job.links.items()}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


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
