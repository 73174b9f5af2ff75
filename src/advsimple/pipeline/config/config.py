"""The whole config, once the defaults, the preset and the user's keys are merged."""

from typing import Annotated, Any, Literal

from pydantic import Field

from advsimple.methods.training import TrainingSizes
from advsimple.methods.user_code import Reference
from advsimple.options import (
    Count,
    Maybe,
    Name,
    Options,
    Seeds,
    Word,
    setting,
)
from advsimple.pipeline.config.attack import AttackSizes
from advsimple.pipeline.config.dataset import DatasetEntry
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.config.figures import Comparison, Darkening, Gallery, MarginScatter
from advsimple.pipeline.config.sections import (
    MarginStudy,
    NearestCentres,
    Photo,
    Retraining,
    Transfer,
)
from advsimple.pipeline.config.style import Style
from advsimple.pipeline.config.sweeps import AttackComparison, Sweep
from advsimple.pipeline.config.theory import Theory

Keys = dict[str, Any]


class JobResources(Options):
    mem_mb: Maybe[Count]
    runtime: Count


class Resources(Options):
    small: JobResources
    data: JobResources
    train: JobResources
    measure: JobResources


class SampleSizes(AttackSizes, TrainingSizes):
    """The keys that can also be set for a method or a model."""


class Config(SampleSizes, Execution):
    preset: Name = setting("quick", "`quick`, `laptop`, `full` or `thesis`")
    name: Maybe[Name] = setting(
        None, "The folder under figures/ and results/; by default the preset's name"
    )
    seeds: Seeds = setting((0,), "Every model is trained and attacked once for each")
    solver: Word[Literal["torch", "thundersvm"]] = setting("torch", "For the `svm` rows")
    threads: Count = setting(1, "For each job that trains or attacks")
    shards: Annotated[Count, Field(le=1000)] = setting(1, "Jobs into which each attack is split")
    warm_start: bool = setting(
        False, "Fork local jobs from a process that has loaded the libraries; see clusters.md"
    )
    gres: Maybe[str] = setting(None, "Slurm's request for a GPU, such as `gpu:a100:1`")
    resources: Resources = setting(..., "`mem_mb` and `runtime` for each kind of job")

    attacks: dict[Name, Reference] = setting({}, "Your own attacks, each as `file.py:function`")

    datasets: dict[Name, DatasetEntry | None]
    # These two are checked once they have been layered; see `entries`.
    methods: dict[str, Keys]
    models: dict[Name, Keys | None]

    sweeps: dict[Name, Sweep | None]

    style: Style = Style()
    attack_comparison: AttackComparison = AttackComparison()
    photo: Photo = Photo()
    figure_1_0_2: Darkening = Darkening()
    figure_4_3_1: Gallery = Gallery()
    figure_4_5_1: MarginScatter = MarginScatter()
    figure_accuracy_radius: Comparison = Comparison()
    figure_frontier: Comparison = Comparison()
    margin_study: MarginStudy = MarginStudy()
    transfer: Maybe[Transfer] = setting(None, "Attacks carried from model to model; see below")
    nearest_centres: Maybe[NearestCentres] = setting(
        None, "The certified models as nearest-prototype classifiers; see below"
    )
    table_5_1: Retraining = Retraining()
    theory: Theory = Theory()
