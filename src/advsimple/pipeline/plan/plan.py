"""The plan: every job of a config, with its key, before anything runs."""

from collections import ChainMap
from functools import cached_property
from pathlib import Path
from typing import Any

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import InputError
from advsimple.methods.base import Method
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.config.views import ReportView, Section
from advsimple.pipeline.plan import readers
from advsimple.pipeline.plan.description import JobDescription
from advsimple.pipeline.plan.folder import Folder, needs_attention
from advsimple.pipeline.plan.job import Artifact, Inputs, Job, serialise
from advsimple.pipeline.plan.keys import module_file, parse
from advsimple.pipeline.plan.measurements import Measurements
from advsimple.pipeline.plan.readers import Reader, TargetInputs
from advsimple.pipeline.plan.store import KEYS
from advsimple.pipeline.plan.targets import figures_and_tables
from advsimple.runtime.extras import require_extras

# The keys that change no figure.
_LOCAL = (
    *("preset", "name", "threads", "shards", "gres", "resources", "warm_start"),
    *Execution.model_fields,
)


class Plan:
    def __init__(self, settings: Settings, name: str | None = None) -> None:
        self.settings, self.measurements = settings, Measurements(settings, name)
        self.name, self.home = self.measurements.name, self.measurements.home
        self.figures = Path("figures", self.name)
        # A target whose settings cannot work holds its error, to stop the runs that need it.
        self.targets: dict[str, Job | InputError] = {}
        self.sections: dict[str, Section] = {}
        for models in settings.models.values():
            for model in models.values():
                self.measurements.attacks(model)
        for target, (reader, function) in figures_and_tables(settings).items():
            package = "figures" if target.startswith("figure_") else "tables"
            self._add(target, reader, f"{package}.{function}")
        self._add("claims", self._claims, "claims.judge:judge")
        self._add("report", self._report, "report:report")

    def job(self, title: str) -> Job:
        """Return a measurement such as `train/mnist/rbf`, or a target such as `table_4_2`."""
        if isinstance(job := self.jobs[title], InputError):
            raise job
        return job

    @property
    def jobs(self) -> ChainMap[str, Any]:
        return ChainMap(self.targets, self.measurements.by_title)

    def check_extras(self, job: Job) -> None:
        """Refuse now, before any download, a job that needs a missing optional library."""
        methods = {step: step.options for step in job.lineage if isinstance(step.options, Method)}
        waiting = [
            extra
            for step, method in methods.items()
            for extra in method.extras
            if not step.result.is_stored()
        ]
        require_extras(waiting, "This run")

    def files(self, target: str) -> dict[str, Path]:
        """Return a target's files, by their kinds."""
        kinds = {"claims": ["csv"], "report": ["html"]}.get(target)
        kinds = kinds or (["png", "pdf"] if target.startswith("figure_") else ["csv", "md", "tex"])
        files = {kind: self.figures / f"{target}.{kind}" for kind in kinds}
        if "tex" in kinds:
            files["json"] = self.home / "tables" / f"{target}.json"
        return files | {"provenance": self.home / "provenance" / f"{target}.json"}

    @cached_property
    def folder(self) -> Folder:
        jobs = self.measurements.by_title.values()
        listing = "".join(f"{key} {job.title}\n" for job in jobs for key in job.keys)
        results = [job.result for job in jobs if needs_attention(job.result)]
        return Folder(results=results, listing=listing)

    @cached_property
    def folder_needs_update(self) -> bool:
        keys = self.home / KEYS
        is_listed = keys.is_file() and keys.read_text("utf-8") == self.folder.listing
        return bool(self.folder.results) or not is_listed

    def describe_update(self) -> JobDescription:
        """Describe the job that brings the run's folder into line with this plan."""
        return JobDescription(
            title="update_folder",
            home=self.home,
            function="advsimple.pipeline.plan.folder:update",
            options=serialise(self.folder),
            outputs={"keys": self.home / KEYS},
        )

    def _add(self, target: str, reader: Reader, function: str) -> None:
        function = f"advsimple.reporting.{function}"
        docstring = parse(module_file(function)).docstrings[function.partition(":")[2]]
        title, _, caption = (" ".join(part.split()) for part in docstring.partition("\n\n"))
        try:
            options, inputs, shown = reader(self.measurements)
        except InputError as error:
            self.targets[target], shown, files = error, {}, []
        else:
            title = title.format(**dict(options))
            if target.startswith("figure_"):
                options = options.model_copy(update={"style": self.settings.config.style})
            job = Job(self.home, target, function, options, inputs, self.files(target))
            self.targets[target], files = job, [need.path for need in job.measurements]
        self.sections[target] = Section(
            title=title.removesuffix("."), caption=caption, settings=dict(shown), files=files
        )

    def _claims(self, jobs: Measurements) -> TargetInputs:
        tables = self._tables("table_4_2", "robust_kernels", "table_5_1", "transfer")
        return readers.claims(jobs, tables)

    def _tables(self, *names: str) -> dict[str, Artifact]:
        return {name: self.job(name)["csv"] for name in names if name in self.targets}

    def _report(self, jobs: Measurements) -> TargetInputs:
        shown = {name: section for name, section in self.sections.items() if name != "claims"}
        datasets, given = self.settings.datasets, self.settings.given
        view = ReportView(
            preset=jobs.config.preset,
            sections=shown,
            datasets={name: entry.label for name, entry in datasets.items()},
            needs_data_dir=any(SOURCES[entry.source].downloaded for entry in datasets.values()),
            changes={key: given[key] for key in given if key not in _LOCAL and given[key] != {}},
        )
        inputs: Inputs = {
            "template": module_file("advsimple.reporting.report").with_name("page.html"),
            "claims": self.job("claims")["csv"],
            "tables": self._tables("table_4_2", "robust_kernels", "transfer", "nearest_centres"),
            "files": {n: self.job(n)["png" if n.startswith("figure_") else "json"] for n in shown},
        }
        return TargetInputs(view, inputs)
