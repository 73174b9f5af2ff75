"""Attack a pretrained classifier on one photo, for Figure 1.0.1."""

from pathlib import Path

import torch
from gpu import claim_device
from job import Job, run

from advsimple.attacks.showcase import find_class, write_showcase
from advsimple.data.photo import load_photo
from advsimple.models.pretrained import load_photo_classifier


def main(job: Job) -> None:
    settings = job.settings
    device = claim_device(job.site["device"])
    pixels, credit = load_photo(settings.get("path"))
    classifier, name = settings["classifier"], settings["name"]
    model, class_names = load_photo_classifier(classifier, name, settings.get("labels"))
    method = "zero-shot CLIP, " if classifier == "clip" else ""
    write_showcase(
        job.outputs[0],
        model.to(device),
        torch.from_numpy(pixels).to(device),
        class_names,
        target=find_class(settings.get("target"), class_names),
        eps=settings["eps"],
        steps=settings["steps"],
        description=f"Classifier: {Path(name).name} ({method}{len(class_names)} classes). {credit}",
        provenance=job.provenance,
    )


if __name__ == "__main__":
    run(main)
