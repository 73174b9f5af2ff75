"""Attack a network trained here on one test image, for Figure 1.0.1."""

from job import Job, run

from advsimple.attacks.showcase import find_class, first_correct, write_showcase
from advsimple.data.dataset import load_dataset
from advsimple.models.load import load_model


def main(job: Job) -> None:
    dataset, stored = load_dataset(job.inputs[0]), load_model(job.inputs[1], run_factory=True)
    # The attack is on all the classes, not on the two sides that the stored model scores.
    model = stored.get_submodule("network")
    target = find_class(job.settings.get("target"), dataset.class_names)
    index, pixels = first_correct(model, dataset.test, target)
    label = job.settings.get("dataset_label", job.inputs[0].stem)
    write_showcase(
        job.outputs[0],
        model,
        pixels,
        dataset.class_names,
        target=target,
        eps=job.settings["eps"],
        steps=job.settings["steps"],
        description=f"Classifier: a network trained here ({len(dataset.class_names)} classes), on "
        f"test image {index + 1} of {len(dataset.test):,} from {label}.",
        provenance=job.provenance,
    )


if __name__ == "__main__":
    run(main)
