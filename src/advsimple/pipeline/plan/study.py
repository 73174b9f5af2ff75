"""What a study declares, and what the figures and tables of several studies read alike."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from advsimple.methods.base import Evidence
from advsimple.options import Options
from advsimple.pipeline.config.config import DatasetEntry, Style
from advsimple.pipeline.config.entries import Model
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.job import Inputs
from advsimple.pipeline.plan.jobs import Jobs


class View(Options):
    """The options of a figure or a table."""

    preset: str
    style: Style = Style()
    # What is worth knowing about the data. The runner fills it in from the measurements.
    data_notes: list[str] = []  # noqa: RUF012

    def full_note(self, note: str) -> str:
        return " ".join([f"Preset {self.preset}.", note, *self.data_notes])


class Reading(NamedTuple):
    """What a figure or a table is made from."""

    options: View
    inputs: Inputs
    # The report prints these. Each is a model or a section of the config, under its name.
    settings: Mapping[str, Any] = {}


# A reader plans the measurements that its figure or table needs.
Reader = Callable[[Jobs], Reading]


class Target(NamedTuple):
    """A figure or a table. The docstring of its function is its title, and then its caption."""

    name: str
    read: Reader
    # The function, as `advsimple.module:function`. By default it has this name, in show.py.
    function: str = ""
    # A target that would show nothing is left out of `all` and the report.
    applies: bool = True


class Chapter(Options):
    title: str
    # Text between dollar signs is LaTeX.
    introduction: str


@dataclass(frozen=True, eq=False)
class Study:
    # Its package, as `advsimple.studies.name`.
    package: str
    # Lists the figures and tables that apply to a config, in the order of the report.
    targets: Callable[[Settings], list[Target]]
    # The fields of these classes become keys at the top of the config, and in a model's entry.
    sections: type[Options] = Options
    model_keys: type[Options] = Options
    # If so, `thesis: false` leaves it out, unless the user's config has one of its sections.
    is_thesis_only: bool = False

    # Without a chapter of its own, it continues the chapter before it.
    chapter: Chapter | None = None
    # The targets that stand near the top of the report, and not in their chapter.
    leading: tuple[str, ...] = ()

    # Functions from `Measured` to claims, each with a rank. claims.csv lists low ranks first.
    judges: Mapping[str, int] = field(default_factory=dict)
    # The judges run if these targets apply, and get the rows of those that are tables.
    judged_targets: tuple[str, ...] = ()
    # Returns whatever else they need: facts about the config, and files.
    evidence: Callable[[Jobs], tuple[dict[str, Any], Inputs]] = lambda jobs: ({}, {})
    # A function from `Measured` and the claims to the study's lines in the report.
    summary: str = ""


class DatasetView(View):
    dataset_label: str
    # The label of each model shown, by its name.
    models: dict[str, str] = {}  # noqa: RUF012


class DatasetsView(View):
    datasets: dict[str, DatasetEntry]
    # By data set, the label of each model shown.
    models: dict[str, dict[str, str]] = {}  # noqa: RUF012


class ModelRow(Options):
    dataset: str
    dataset_label: str
    model: str
    label: str
    group: Evidence
    # For a stand-in, the natural and robust accuracy of the thesis's own network.
    printed: tuple[float, float] | None = None


class ModelsView(View):
    # Under the same names as the attack results that they read.
    rows: dict[str, ModelRow]


class ClaimsView(DatasetsView):
    judges: list[tuple[str, int]]
    # What the studies' `evidence` says of the config.
    facts: dict[str, Any]


class Section(Options):
    """A figure or a table, as the report presents it."""

    title: str
    caption: str
    settings: dict[str, Any]
    # The folders or files of the measurements that it shows.
    files: list[Path]
    # Set on the first section of each chapter.
    chapter: Chapter | None = None
    is_leading: bool = False


class ReportView(ClaimsView):
    sections: dict[str, Section]
    summaries: list[str]
    # Whether the run replicates the thesis, or is a study of the user's own.
    thesis: bool
    # The commit that made the measurements, if that is not the running code's.
    commit: str = ""
    needs_data_dir: bool
    # The user's keys, without those that only say where and how jobs run.
    changes: dict[str, Any]


def reading(jobs: Jobs, inputs: Inputs, section: str = "", view: View | None = None) -> Reading:
    """Return these inputs, with the config's `section` as the settings that the report prints."""
    settings = {section: shown(jobs.section(section))} if section else {}
    return Reading(view or View(preset=jobs.config.preset), inputs, settings)


def attacks_on(jobs: Jobs, models: list[Model], **more: Inputs | Path) -> Reading:
    """Read the attacks on these models, and `more` inputs beside them."""
    listed = {model.place: model for model in models}
    rows = {place: model_row(jobs, model) for place, model in listed.items()}
    attacks = {place: jobs.attacks(model) for place, model in listed.items()}
    view = ModelsView(preset=jobs.config.preset, rows=rows)
    return Reading(view, {"attacks": attacks, **more}, settings_of(models))


def settings_of(models: Iterable[Model]) -> dict[str, Any]:
    return {model.place: shown(model.method) | {"attack": shown(model.sizes)} for model in models}


def models_of(*tables: str) -> Reader:
    """Return a reader of the attacks on the models that these tables list."""
    return lambda jobs: attacks_on(jobs, jobs.settings.listed(*tables))


def model_row(jobs: Jobs, model: Model) -> ModelRow:
    return ModelRow(
        dataset=model.dataset,
        dataset_label=jobs.settings.datasets[model.dataset].label,
        model=model.name,
        label=jobs.settings.label(model),
        printed=_printed(jobs.settings, model),
        group=model.method.evidence,
    )


def shown(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude={"seed"})


def _printed(settings: Settings, model: Model) -> tuple[float, float] | None:
    """Return the thesis's values for a stand-in, if it is measured under the thesis's threat."""
    if not settings.is_stand_in(model):
        return None
    ours, theirs = (each.datasets[model.dataset] for each in (settings, settings.thesis))
    if (ours.norm, ours.eps, ours.classes) != (theirs.norm, theirs.eps, theirs.classes):
        return None
    lines = (settings.published / "thesis/table_4_2.csv").read_text("utf-8").splitlines()
    rows = {(row["dataset"], row["model"]): row for row in csv.DictReader(lines)}
    row = rows[model.dataset, model.name]
    return float(row["natural"]), float(row["robust"])
