"""The jobs that all studies share: download, prepare, train and attack.

Each job gets only the options that it uses, so that changing another setting does not rerun it.
"""

import glob
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import require_choice
from advsimple.methods.base import Evidence, Method, Published
from advsimple.methods.user_code import source_files
from advsimple.options import Options
from advsimple.pipeline.config.config import Preparation, Shard
from advsimple.pipeline.config.entries import Model, features_of
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.job import Artifact, Inputs, Job, JobKind
from advsimple.pipeline.plan.keys import download_mark
from advsimple.pipeline.plan.store import RESULTS

DOWNLOAD_DATA = JobKind(
    "download_data/{source}",
    "advsimple.pipeline.jobs.data:download_data",
    {"checksums": "downloads/{source}.json"},
)
DOWNLOAD_CHECKPOINT = JobKind(
    "download_checkpoint/{file}",
    "advsimple.pipeline.jobs.data:download_checkpoint",
    {"checkpoint": "downloads/checkpoints/{file}.json"},
)
PREPARE_DATA = JobKind(
    "prepare_data/{dataset}",
    "advsimple.pipeline.jobs.data:prepare",
    {"data": "data/{dataset}.safetensors"},
)
TRAIN = JobKind(
    "train/{dataset}/{model}",
    "advsimple.pipeline.jobs.training:train",
    {"model": "models/{dataset}/{model}.safetensors"},
)
ATTACK = JobKind(
    "attack/{dataset}/{model}{radius}/{shard}",
    "advsimple.pipeline.jobs.robustness:attack",
    {"attacks": "attacks/{dataset}/{model}{radius}/{shard}.parquet"},
    gradients=Shard.gradients,
)
_CERTIFY = replace(ATTACK, function="advsimple.pipeline.jobs.robustness:attack_and_certify")


class Seeded(Options):
    seed: int


class Download(Options):
    source: str


class Jobs:
    """The measurements of one run. Asking for a result plans its job, and the jobs before it."""

    def __init__(self, settings: Settings, name: str | None = None) -> None:
        self.settings, self.config = settings, settings.config
        self.name = name or self.config.name or self.config.preset
        self.home, self.first_seed = RESULTS / self.name, self.config.seeds[0]
        self.by_title: dict[str, Job] = {}
        self.attack_files = [
            file for name in self.config.attacks.values() for file in source_files(name)
        ]

    def add(self, kind: JobKind, options: Options, inputs: Inputs, **wildcards: object) -> Artifact:
        """Plan a job once, and return its first output."""
        if (title := kind.title.format(**wildcards)) not in self.by_title:
            paths = {
                key: self.home / path.format(**wildcards) for key, path in kind.outputs.items()
            }
            job = Job(self.home, title, kind.function, options, inputs, paths, kind.gradients)
            self.by_title[title] = job
        return self.by_title[title][next(iter(kind.outputs))]

    def section(self, name: str) -> Any:
        """Return a section that a study has added to the config."""
        return getattr(self.config, name)

    def download_checkpoint(self, published: Published) -> Artifact:
        inputs = {"files": _brought_checkpoints(Path(self.config.checkpoint_dir), published)}
        return self.add(DOWNLOAD_CHECKPOINT, published, inputs, file=published.file)

    def data(self, dataset: str) -> Artifact:
        entry, downloads = self.settings.datasets[dataset], []
        if SOURCES[source := entry.source].downloaded:
            downloads.append(self.add(DOWNLOAD_DATA, Download(source=source), {}, source=source))
        inputs: Inputs = {"download": downloads, "files": existing_files(entry.path)}
        return self.add(PREPARE_DATA, Preparation.gather(entry), inputs, dataset=dataset)

    def model(self, model: Model, seed: int | None = None) -> Artifact:
        seed = self.first_seed if seed is None else seed
        method = model.method.gather(model.method, seed=seed)
        inputs: Inputs = {
            "data": self.data(model.dataset),
            "download": [self.download_checkpoint(method.published)] if method.published else [],
            "features": self.features(model.dataset, method, seed),
            "files": existing_files(*method.files),
        }
        return self.add(TRAIN, method, inputs, **self.wildcards(model, seed))

    def features(self, dataset: str, method: Method, seed: int) -> list[Artifact]:
        """Return the network on whose features the method fits its model, if it has one."""
        if not (name := features_of(method)):
            return []
        require_choice(f"features, among the networks of {dataset}", name, self.networks(dataset))
        return [self.model(self.settings.models[dataset][name], seed)]

    def data_and_model(self, model: Model, seed: int | None = None) -> dict[str, Artifact]:
        return {"data": self.data(model.dataset), "model": self.model(model, seed)}

    def data_and_models(self, dataset: str, models: list[Model]) -> Inputs:
        return {"data": self.data(dataset), "models": {m.name: self.model(m) for m in models}}

    def shard(self, model: Model) -> Shard:
        """Return the options of the first seed's attack at the first radius, in one piece."""
        entry = self.settings.datasets[model.dataset]
        return Shard.gather(model.sizes, entry, attacks=self.config.attacks, seed=self.first_seed)

    def attacks(self, model: Model) -> list[list[list[Artifact]]]:
        """Return the model's attack results, indexed as [threat][seed][shard]."""
        kind = _CERTIFY if model.listing.is_certified else ATTACK
        first, shards = self.shard(model), self.config.shards

        def job(norm: str, eps: float, seed: int, shard: int) -> Artifact:
            options = Shard.gather(first, norm=norm, eps=eps, seed=seed, shard=shard, shards=shards)
            inputs: Inputs = {**self.data_and_model(model, seed), "files": self.attack_files}
            radius = f".eps{eps!r}" * ((norm, eps) != (first.norm, first.eps))
            radius += f".{norm}" * (norm != first.norm)
            wildcards = self.wildcards(model, seed)
            return self.add(kind, options, inputs, radius=radius, shard=shard + 1, **wildcards)

        return [
            [[job(*threat, seed, shard) for shard in range(shards)] for seed in self.config.seeds]
            for threat in self.settings.datasets[model.dataset].threats
        ]

    def network(self, where: str, name: str, dataset: str, *others: str) -> Model:
        """Return the network that the key `where` names. An error also offers `others`."""
        self.settings.require(where, name, [*others, *self.networks(dataset)])
        return self.settings.models[dataset][name]

    def networks(self, dataset: str) -> list[str]:
        models = self.settings.models[dataset]
        return [name for name in models if models[name].method.evidence == Evidence.NETWORK]

    def wildcards(self, model: Model, seed: int) -> dict[str, str]:
        return {"dataset": model.dataset, "model": model.name + self.seed_suffix(seed)}

    def seed_suffix(self, seed: int) -> str:
        return "" if seed == self.first_seed else f".seed{seed}"


def existing_files(*paths: str | Path | None) -> list[Path]:
    return [file for path in paths if path and (file := Path(path).expanduser()).exists()]


@cache
def _brought_checkpoints(folder: Path, published: Published) -> list[Path]:
    """Return the checkpoints that the user put in `folder`, which count by their content.

    A file that we downloaded, or whose hash we know, counts by its name.
    """
    files = [] if published.sha256 else folder.expanduser().glob(f"{glob.escape(published.file)}*")
    return [file for file in sorted(files) if not download_mark(file).exists()]
