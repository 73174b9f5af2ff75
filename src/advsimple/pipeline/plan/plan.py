"""The plan: every job of a config, with its key, before anything runs."""

from collections import ChainMap
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import InputError
from advsimple.methods.base import Method
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.config.load import NotApplicable, Settings
from advsimple.pipeline.plan.folder import Folder, find_leftovers, needs_attention
from advsimple.pipeline.plan.job import Input, Inputs, Job, JobDescription, serialise
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.keys import PACKAGE, docstring_of
from advsimple.pipeline.plan.store import KEYS
from advsimple.pipeline.plan.study import ClaimsView, Reading, ReportView, Section, Study, Target
from advsimple.runtime.extras import require_extras

# The keys that change no figure.
_LOCAL = (
    *("preset", "name", "threads", "shards", "gres", "resources", "warm_start"),
    *Execution.model_fields,
)


class Plan:
    def __init__(self, settings: Settings, studies: Sequence[Study], name: str | None) -> None:
        self.settings, self.measurements = settings, Jobs(settings, name)
        self.name, self.home = self.measurements.name, self.measurements.home
        self.figures = Path("figures", self.name)
        # A target whose settings cannot work holds its error, to stop the runs that need it.
        self.targets: dict[str, Job | InputError] = {}
        self.sections: dict[str, Section] = {}
        for models in settings.models.values():
            for model in models.values():
                self.measurements.attacks(model)
        # The targets that `all` builds, and the studies that have one of them.
        self.applicable, self.studies = list[str](), list[Study]()
        for study in studies:
            self._add_study(study)
        has_claims = settings.config.thesis
        self._add(Target("claims", self._claims, "advsimple.reporting.verdicts:claims", has_claims))
        self._add(Target("report", self._report, "advsimple.reporting.report:report"))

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
        measurements = self.measurements.by_title.values()
        listing = "".join(f"{key} {job.title}\n" for job in measurements for key in job.keys)
        jobs = [*measurements, *(job for job in self.targets.values() if isinstance(job, Job))]
        expected = {self.home / KEYS, self.home / "logs/update_folder.log"}
        for job in jobs:
            timing = job.title if job.result.is_measurement else f"reporting/{job.title}"
            expected |= {
                self.home / f"logs/{job.title}.log",
                self.home / f"benchmarks/{timing}.tsv",
            }
            expected |= set(job.outputs.values())
        return Folder(
            results=[job.result for job in jobs if needs_attention(job.result)],
            leftovers=find_leftovers(self.home, self.figures, expected),
            listing=listing,
        )

    @cached_property
    def folder_needs_update(self) -> bool:
        keys = self.home / KEYS
        is_listed = keys.is_file() and keys.read_text("utf-8") == self.folder.listing
        return bool(self.folder.results or self.folder.leftovers) or not is_listed

    def describe_update(self) -> JobDescription:
        """Describe the job that brings the run's folder into line with this plan."""
        return JobDescription(
            title="update_folder",
            home=self.home,
            function="advsimple.pipeline.plan.folder:update",
            options=serialise(self.folder),
            outputs={"keys": self.home / KEYS},
        )

    def _add_study(self, study: Study) -> None:
        is_asked_for = bool(study.sections.model_fields.keys() & self.settings.given.keys())
        thesis = self.settings.config.thesis
        is_wanted = thesis or is_asked_for or not study.is_thesis_only
        for name, read, function, applies in study.targets(self.settings):
            self._add(
                Target(
                    name, read, function or f"{study.package}.show:{name}", applies and is_wanted
                ),
                # The report of a user's own study has no chapters, and no leading figure.
                chapter=study.chapter if thesis and study not in self.studies else None,
                is_leading=thesis and name in study.leading,
            )
            if name in self.applicable and study not in self.studies:
                self.studies.append(study)

    def _add(self, target: Target, **placement: Any) -> None:
        name, docstring = target.name, docstring_of(target.function)
        title, _, caption = (" ".join(part.split()) for part in docstring.partition("\n\n"))
        try:
            options, inputs, shown = target.read(self.measurements)
        except InputError as error:
            self.targets[name], shown, files = error, {}, []
        else:
            title = title.format(**dict(options))
            if name.startswith("figure_"):
                options = options.model_copy(update={"style": self.settings.config.style})
            job = Job(self.home, name, target.function, options, inputs, self.files(name))
            self.targets[name] = job
            files = [self.home / n.path.relative_to(self.home).parts[0] for n in job.measurements]
        if target.applies and not isinstance(self.targets[name], NotApplicable):
            self.applicable.append(name)
        self.sections[name] = Section(
            title=title.removesuffix("."),
            caption=caption,
            settings=dict(shown),
            files=list(dict.fromkeys(files)),
            **placement,
        )

    def _claims(self, jobs: Jobs) -> Reading:
        facts, evidence = dict[str, Any](), dict[str, Input]()
        judging = [
            study
            for study in self.studies
            if jobs.config.thesis and set(study.judged_targets) <= set(self.applicable)
        ]
        for own_facts, own_files in (study.evidence(jobs) for study in judging):
            facts |= own_facts
            evidence |= own_files
        judges = [judge for study in judging for judge in study.judges.items()]
        view = ClaimsView(
            preset=jobs.config.preset, datasets=self.settings.datasets, judges=judges, facts=facts
        )
        judged = (name for study in judging for name in study.judged_targets)
        tables = {name: self.job(name)["csv"] for name in judged if "csv" in self.files(name)}
        return Reading(view, {"tables": tables, "evidence": evidence})

    def _report(self, jobs: Jobs) -> Reading:
        shown = {name: self.sections[name] for name in self.applicable if name != "claims"}
        claims, given = self.job("claims"), self.settings.given
        view = ReportView.gather(
            claims.options,
            sections=shown,
            thesis=jobs.config.thesis,
            summaries=[study.summary for study in self.studies if study.summary],
            needs_data_dir=any(
                SOURCES[e.source].downloaded for e in self.settings.datasets.values()
            ),
            changes={key: given[key] for key in given if key not in _LOCAL and given[key] != {}},
        )
        inputs: Inputs = {
            "template": PACKAGE / "reporting/page.html",
            "evidence": claims.inputs["evidence"],
            "files": {
                name: {
                    kind: self.job(name)[kind] for kind in self.files(name) if kind != "provenance"
                }
                for name in self.applicable
            },
        }
        return Reading(view, inputs)
