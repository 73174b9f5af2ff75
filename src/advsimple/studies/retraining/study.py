"""Chapter 5: is it enough to retrain a network's last layer against an attack?"""

from typing import Annotated, Literal

from pydantic import Field

from advsimple.errors import InputError
from advsimple.methods.training import NetworkDescent, RetrainingRow, TrainingSizes
from advsimple.options import (
    Count,
    Maybe,
    Name,
    NonNegative,
    Norm,
    Options,
    OrAll,
    Plural,
    Positive,
    Word,
    setting,
)
from advsimple.pipeline.config.config import PLAIN_STEPS
from advsimple.pipeline.config.entries import Model
from advsimple.pipeline.config.load import NotApplicable, Settings, recipe
from advsimple.pipeline.plan.job import Artifact, Inputs, JobKind
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.study import Chapter, Reading, Study, Target, View, reading

# Table 5.1's rows: the base network, last layer only, reinitialised.
_ROWS = {
    "natural": ("natural", True, False),
    "natural_reinitialised": ("natural", True, True),
    "robust": ("robust", True, False),
    "robust_reinitialised": ("robust", True, True),
    "random": ("random", False, True),
}


class Retraining(NetworkDescent):
    dataset: Name = setting("cifar10", "The data set, with all its classes")
    natural: Name = setting("natural_nn", "The natural base network")
    robust: Maybe[Name] = setting(None, "The robust one; by default what the last row trains")
    scratch: Maybe[Name] = setting(
        None,
        "The network whose architecture that row takes; by default `robust`, or else `natural`",
    )
    norm: Norm = "linf"
    eps: Positive = setting("8/255", "The radius")
    epochs: Positive = 0.5
    scratch_epochs: Positive = setting(3, "The epochs of the last row, which trains all layers")
    scratch_steps: Maybe[Count] = setting(None, "Its adversary's steps; by default `steps`")
    scratch_batch_size: Maybe[Plural] = setting(None, "Its batch; by default `batch_size`")
    moving_statistics: bool = setting(
        False, "Batch normalisation goes on learning while the last layer trains, as in the thesis"
    )
    both_statistics: bool = setting(False, "Run the natural rows with the other choice too")
    rate: Positive = 0.04
    smoothing: Annotated[NonNegative, Field(lt=1)] = 0
    adversary: Word[Literal["pgd"]] = "pgd"
    flip: bool = True
    evaluations: Count = setting(4, "How often the curves are measured")
    curve_size: Count = setting(500, "On how many images of each split")
    strongest_size: OrAll[Count] = setting(500, "Test images for the chosen checkpoint")


class RetrainingView(View):
    dataset_label: str
    rows: dict[str, RetrainingRow]
    # The bases that are not the thesis's own.
    stand_ins: list[str] = []  # noqa: RUF012
    # Whether the robust base is the network that the last row trains.
    reuses_last_row: bool = False


class Sections(Options):
    table_5_1: Maybe[Retraining] = Retraining()


def _gradients(row: RetrainingRow, training: int, test: int) -> int:
    # An update takes the adversary's steps, and one more for the weights.
    updates = row.epochs * min(training, row.train_size or training) * (row.steps + 1)
    probes = 3 * min(test, row.curve_size) * (row.evaluations + 1)
    return int(updates) + PLAIN_STEPS * probes


RETRAIN = JobKind(
    "retrain/{row}",
    "advsimple.studies.retraining.measure:retrain_row",
    {"history": "retraining/{row}.parquet", "chosen": "retraining/{row}.safetensors"},
    gradients=_gradients,
)


def table_rows(settings: Settings, seed: int) -> dict[str, RetrainingRow]:
    """Return the options of each row of Table 5.1, by the row's name."""
    table, rows = Sections.gather(settings.config).table_5_1, {}
    assert table is not None
    # The table's own sizes count where it sets them, but a preset's yields to a user's train_size.
    own_sizes = set(table.model_fields_set)
    if settings.is_given("train_size") and not settings.is_given("table_5_1.train_size"):
        own_sizes.discard("train_size")
    sizes = {
        key: size for key, size in TrainingSizes.gather(settings.config) if key not in own_sizes
    }
    scratch = {
        "epochs": table.scratch_epochs,
        "steps": table.scratch_steps or table.steps,
        "batch_size": table.scratch_batch_size or table.batch_size,
        "moving_statistics": True,
    }
    for name, (base, last_layer_only, reinitialised) in _ROWS.items():
        own = {"clean_share": 0} if last_layer_only else scratch
        row = rows[name] = RetrainingRow.gather(
            settings.config,
            table,
            **sizes | own,
            base=base,
            last_layer_only=last_layer_only,
            reinitialised=reinitialised,
            seed=seed,
        )
        if table.both_statistics and base == "natural":
            other = "frozen" if row.moving_statistics else "moving"
            rows[f"{name}_{other}"] = row.gather(row, moving_statistics=other == "moving")
    return rows


def _dataset(jobs: Jobs) -> str:
    name = jobs.settings.dataset("table_5_1.dataset", jobs.section("table_5_1").dataset)
    if not jobs.settings.datasets[name].has_training:
        error = InputError if jobs.settings.is_given("table_5_1.dataset") else NotApplicable
        raise error(f"Table 5.1 needs training images, but {name} has `test_fraction: 1`.")
    return name


def base_network(jobs: Jobs, base: str) -> Model | None:
    """Return the network that a row starts from. The row `random` takes only its architecture."""
    table, keys = jobs.section("table_5_1"), ("scratch", "robust", "natural")
    key = next(key for key in keys if getattr(table, key)) if base == "random" else base
    name, dataset = getattr(table, key), _dataset(jobs)
    return jobs.network(f"table_5_1.{key}", name, dataset) if name else None


def _retrained(jobs: Jobs, row: str, seed: int) -> Artifact:
    options = table_rows(jobs.settings, seed)[row]
    base = base_network(jobs, options.base)
    # Without a robust network, the robust rows start from what the row `random` has trained.
    model = jobs.model(base, seed) if base else _retrained(jobs, "random", seed).job["chosen"]
    inputs = {"data": jobs.data(_dataset(jobs)), "model": model}
    return jobs.add(RETRAIN, options, inputs, row=row + jobs.seed_suffix(seed))


def _histories(jobs: Jobs) -> Reading:
    settings, thesis = jobs.settings, Jobs(jobs.settings.thesis)
    view = RetrainingView(
        preset=jobs.config.preset,
        dataset_label=settings.datasets[_dataset(jobs)].label,
        rows=table_rows(settings, jobs.first_seed),
        reuses_last_row=not jobs.section("table_5_1").robust,
        stand_ins=[
            base
            for base in ("natural", "robust", "random")
            if recipe(base_network(jobs, base)) != recipe(base_network(thesis, base))
        ],
    )
    runs = {row: [_retrained(jobs, row, seed) for seed in jobs.config.seeds] for row in view.rows}
    inputs: Inputs = {"histories": runs, "thesis": settings.published / "thesis/table_5_1.csv"}
    return reading(jobs, inputs, "table_5_1", view)


def _targets(settings: Settings) -> list[Target]:
    names = "table_5_1", "retraining_diagnostics", "figure_retraining"
    return [
        Target(name, _histories) for name in names if Sections.gather(settings.config).table_5_1
    ]


STUDY = Study(
    "advsimple.studies.retraining",
    _targets,
    Sections,
    is_thesis_only=True,
    chapter=Chapter(
        title="Retraining a network's last layer (Chapter 5)",
        introduction="A network's last layer is a linear classifier of the features that the "
        "layers before it compute, which the thesis calls an embedding. The thesis trains only "
        "that layer against an attack, to learn whether the features themselves are robust.",
    ),
    judges={
        "advsimple.studies.retraining.claims:embedding_claims": 4,
        "advsimple.studies.retraining.claims:table_5_1_claims": 6,
    },
    judged_targets=("table_5_1",),
    evidence=lambda jobs: ({"retrained_dataset": _dataset(jobs)}, {}),
)
