"""Chapter 1: what does an adversarial example look like?"""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from advsimple.errors import InputError, require_choice
from advsimple.options import (
    Count,
    File,
    Maybe,
    Name,
    NonNegative,
    Options,
    Positive,
    Several,
    Some,
    setting,
)
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.job import Artifact, Inputs, JobKind
from advsimple.pipeline.plan.jobs import Jobs, existing_files
from advsimple.pipeline.plan.study import Chapter, DatasetView, Reading, Study, Target, reading


class Photo(Options):
    classifier: Name = setting("timm", "`timm`, `zero_shot`, or a network of the first data set")
    name: str = setting("timm/resnet50.a1_in1k", "A Hugging Face name, or a folder")
    path: Maybe[File] = setting(None, "Your photo; by default scikit-learn's sample")
    labels: Maybe[Annotated[Several[str], Field(min_length=2)]] = setting(
        None, "The candidates of a zero-shot classifier"
    )
    target: Maybe[str] = setting("cowboy hat", "A class's name or index; `null` is the runner-up")
    eps: Annotated[Positive, Field(le=1)] = setting("2.55/255", "The L-infinity radius")
    steps: Count = setting(20, "Gradient steps")

    @property
    def pretrained(self) -> bool:
        return self.classifier in ("timm", "zero_shot")


class Darkening(Options):
    dataset: Name = setting("cifar10", "Whose images are shown")
    radii: Some[Annotated[NonNegative, Field(le=255)]] = setting(
        (0, 2, 4, 8, 16, 32, 64, 128, 255), "One row each, in 255ths"
    )


class PhotoModel(Options):
    classifier: str
    name: str


class DigitAttack(Photo):
    dataset_label: str


class Sections(Options):
    photo: Maybe[Photo] = Photo()
    figure_1_0_2: Darkening = Darkening()


DOWNLOAD_PHOTO_MODEL = JobKind(
    "download_photo_model",
    "advsimple.studies.illustrations.measure:download_photo_model",
    {"classifier": "downloads/photo_model.json"},
)
ATTACK_PHOTO = JobKind(
    "attack_photo",
    "advsimple.studies.illustrations.measure:attack_photo",
    {"photo": "photo.safetensors"},
)
_ATTACK_DIGIT = replace(
    ATTACK_PHOTO, function="advsimple.studies.illustrations.measure:attack_digit"
)
DARKEN_IMAGES = JobKind(
    "darken_images",
    "advsimple.studies.illustrations.measure:darken",
    {"darkened": "darkened.safetensors"},
)


def _attacked_photo(jobs: Jobs) -> Artifact:
    photo: Photo = jobs.section("photo")
    if photo.pretrained:
        if photo.classifier != "timm" and photo.target is not None:
            require_choice("photo.target, among photo.labels", photo.target, photo.labels or [])
        local_model = {"files": existing_files(photo.name)}
        download = jobs.add(DOWNLOAD_PHOTO_MODEL, PhotoModel.gather(photo), local_model)
        inputs: Inputs = {"download": download, "files": existing_files(photo.path)}
        return jobs.add(ATTACK_PHOTO, photo, inputs)
    if photo.path:
        raise InputError("photo.path: a photo needs photo.classifier timm or zero_shot.")
    dataset = jobs.settings.first
    network = jobs.network("photo.classifier", photo.classifier, dataset, "timm", "zero_shot")
    options = DigitAttack.gather(photo, dataset_label=jobs.settings.datasets[dataset].label)
    return jobs.add(_ATTACK_DIGIT, options, jobs.data_and_model(network))


def _photo(jobs: Jobs) -> Reading:
    return reading(jobs, {"photo": _attacked_photo(jobs)}, "photo")


def _darkened(jobs: Jobs) -> Reading:
    section: Darkening = jobs.section("figure_1_0_2")
    dataset = jobs.settings.dataset("figure_1_0_2.dataset", section.dataset)
    darkened = jobs.add(DARKEN_IMAGES, section, {"data": jobs.data(dataset)})
    view = DatasetView.gather(
        jobs.config, dataset_label=jobs.settings.datasets[dataset].label, models={}
    )
    return reading(jobs, {"darkened": darkened}, "figure_1_0_2", view)


def _targets(settings: Settings) -> list[Target]:
    darkened = Target("figure_1_0_2", _darkened)
    if not (photo := Sections.gather(settings.config).photo):
        return [darkened]
    # A preset's key is simply overruled, but a user expects theirs to have an effect.
    for key, is_used in (("labels", photo.classifier == "zero_shot"), ("name", photo.pretrained)):
        if (settings.given.get("photo") or {}).get(key) and not is_used:
            raise InputError(f"photo.{key} is not used by `classifier: {photo.classifier}`.")
    return [Target("figure_1_0_1", _photo), darkened]


STUDY = Study(
    "advsimple.studies.illustrations",
    _targets,
    Sections,
    is_thesis_only=True,
    chapter=Chapter(
        title="Adversarial examples (Chapter 1)",
        introduction="A change too small to see can make a classifier wrong. Natural accuracy is "
        "measured on clean images. Robust accuracy counts an image $x$ only if the classifier is "
        r"right at $x + \delta$ for every change with $\lVert\delta\rVert \le \varepsilon$, the "
        "radius. An attack searches for such a change, and the thesis's is projected gradient "
        "descent (PGD).",
    ),
)
