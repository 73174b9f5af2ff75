"""The options of figures and tables: which measurements they show, and under what names."""

from pathlib import Path
from typing import Any

from advsimple.methods.base import Evidence
from advsimple.methods.training import RetrainingRow
from advsimple.options import Options
from advsimple.pipeline.config.dataset import DatasetEntry
from advsimple.pipeline.config.style import Style

# It ends the label of a network that takes the place of one of the thesis's.
STAND_IN = " (stand-in)"


class View(Options):
    preset: str
    style: Style = Style()


class DatasetView(View):
    dataset_label: str
    # The label of each model shown, by its name.
    models: dict[str, str] = {}  # noqa: RUF012


class ModelRow(Options):
    dataset: str
    dataset_label: str
    model: str
    label: str
    group: Evidence
    # Whether the thesis's own measurement weighs the classes equally.
    balanced: bool = False
    # For a stand-in, the natural and robust accuracy of the thesis's own network.
    printed: tuple[float, float] | None = None


class ModelsView(View):
    # Under the same names as the attack results that they read.
    rows: dict[str, ModelRow]
    # The names of the user's own models, and of those that the user chose for this figure.
    own: list[str] = []  # noqa: RUF012
    chosen: list[str] | None = None
    # The data sets on which published certified accuracies compare with ours.
    ten_class_mnist: list[str] = []  # noqa: RUF012


class MarginsView(View):
    datasets: dict[str, DatasetEntry]
    # By data set, the label of each model in the margin study.
    models: dict[str, dict[str, str]]


class TransferView(View):
    datasets: dict[str, DatasetEntry]
    # By data set and name. A second seed's name is its model's, with `.seed` and the number.
    rows: dict[str, dict[str, ModelRow]]


class RetrainingView(View):
    dataset_label: str
    rows: dict[str, RetrainingRow]
    # The bases that are not the thesis's own.
    stand_ins: list[str] = []  # noqa: RUF012


class ClaimsView(MarginsView):
    # Table 5.1's data set.
    retrained: str
    # The models that are made and measured as in the thesis, with whether each is repeatable.
    original_models: dict[str, bool]


class Section(Options):
    title: str
    caption: str
    settings: dict[str, Any]
    # The documented paths of the measurements that it shows.
    files: list[Path]


class ReportView(View):
    sections: dict[str, Section]
    # Their labels, by name.
    datasets: dict[str, str]
    # Of the measurements, if that is not the running code's.
    commit: str = ""
    needs_data_dir: bool
    # The user's keys, but for those of the site.
    changes: dict[str, Any]


class SweepGroup(Options):
    row: ModelRow
    # The swept keys' values at each point, and at the marked setting.
    values: list[dict[str, Any]]
    marked: dict[str, Any] | None


class SweepView(View):
    name: str
    swept: list[str]
    mark: str
    # Under the same names as the results that they read.
    groups: dict[str, SweepGroup]
