"""The plan: every job of a config, with its key, before anything runs."""

from pathlib import Path

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import InputError
from advsimple.methods.base import Method
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.config.views import ReportView, Section
from advsimple.pipeline.plan import readers, store
from advsimple.pipeline.plan.job import Inputs, Job, links_of
from advsimple.pipeline.plan.keys import module_file, parse
from advsimple.pipeline.plan.measurements import Chain
from advsimple.pipeline.plan.readers import Reader, Reading
from advsimple.pipeline.plan.targets import exhibits
from advsimple.runtime.extras import require_extras

# The keys that change no figure.
_LOCAL = (
    "preset",
    "name",
    "threads",
    "shards",
    "gres",
    "resources",
    "warm_start",
    *Execution.model_fields,
)


class Plan:
    def __init__(self, settings: Settings, folder: str | None = None) -> None:
        self.chain = chain = Chain(settings, folder)
        self.figures = Path("figures", chain.name)
        # A target whose settings cannot work holds its error, to stop the runs that need it.
        self.targets: dict[str, Job | InputError] = {}
        self.sections: dict[str, Section] = {}
        for models in settings.models.values():
            for model in models.values():
                chain.attacks(model)
        for name, (reader, function) in exhibits(settings).items():
            package = "figures" if name.startswith("figure_") else "tables"
            self._add(name, reader, f"{package}.{function}")
        self._add("claims", self._claims, "claims.judge:judge")
        self._add("report", self._report, "report:report")
        self.by_key = {job.key: job for job in reversed(chain.jobs.values())}
        self.by_path = {
            str(path): job for job in chain.jobs.values() for path in job.outputs.values()
        }

    def target(self, name: str) -> Job:
        if isinstance(job := self.targets[name], InputError):
            raise job
        return job

    def runnable(self, job: Job) -> Job:
        """Refuse now, before any download, a job whose chain lacks an optional library."""
        waiting = [step.options for step in job.lineage if not step.current]
        require_extras(
            [extra for o in waiting if isinstance(o, Method) for extra in o.extras], "This run"
        )
        return job

    def files(self, name: str) -> dict[str, Path]:
        """Return a target's files, by their kinds."""
        kinds = {"claims": ["csv"], "report": ["html"]}.get(name)
        if kinds or name.startswith("figure_"):
            return {kind: self.figures / f"{name}.{kind}" for kind in kinds or ("png", "pdf")}
        tables = {kind: self.figures / f"{name}.{kind}" for kind in ("csv", "md", "tex")}
        return tables | {"json": self.chain.home / "tables" / f"{name}.json"}

    def publish(self) -> None:
        store.publish(self.chain.home, links_of(self.chain.jobs.values()))

    def _add(self, name: str, reader: Reader, function: str) -> None:
        function = f"advsimple.reporting.{function}"
        docstring = parse(module_file(function)).docstrings[function.partition(":")[2]]
        title, _, caption = (" ".join(part.split()) for part in docstring.partition("\n\n"))
        try:
            options, inputs, shown = reader(self.chain)
        except InputError as error:
            self.targets[name], shown, files = error, {}, []
        else:
            title = title.format(**dict(options))
            if name.startswith("figure_"):
                options = options.model_copy(update={"style": self.chain.config.style})
            job = self.targets[name] = Job(
                self.chain.home, name, function, options, inputs, self.files(name), stored=False
            )
            files = [need.job.outputs[need.name] for need in job.measurements]
        self.sections[name] = Section(
            title=title.removesuffix("."), caption=caption, settings=dict(shown), files=files
        )

    def _claims(self, chain: Chain) -> Reading:
        names = ("table_4_2", "robust_kernels", "table_5_1")
        return readers.claims(chain, {name: self.target(name)["csv"] for name in names})

    def _report(self, chain: Chain) -> Reading:
        shown = {name: exhibit for name, exhibit in self.sections.items() if name != "claims"}
        datasets = chain.settings.datasets.values()
        view = ReportView(
            preset=chain.config.preset,
            sections=shown,
            datasets={name: entry.label for name, entry in chain.settings.datasets.items()},
            needs_data_dir=any(SOURCES[entry.source].downloaded for entry in datasets),
            changes={
                key: value
                for key, value in chain.settings.given.items()
                if key not in _LOCAL and value != {}
            },
        )
        inputs: Inputs = {
            "template": module_file("advsimple.reporting.report").with_name("page.html"),
            "claims": self.target("claims")["csv"],
            "tables": {name: self.target(name)["csv"] for name in ("table_4_2", "robust_kernels")},
            "files": {
                n: self.target(n)["png" if n.startswith("figure_") else "json"] for n in shown
            },
        }
        return Reading(view, inputs)
