"""Retrain a network for one row of Table 5.1."""

from job import Job, run
from torch_job import TorchJob

from advsimple.errors import InputError
from advsimple.measurements.retraining import retraining_frame
from advsimple.models.load import load_model
from advsimple.models.network import NetworkClassifier
from advsimple.models.save import save_model
from advsimple.storage.frames import write_frame
from advsimple.training.retrain import retrain


def main(job: Job) -> None:
    task, size = TorchJob(job), job.settings["curve_size"]
    base = load_model(job.inputs[1], run_factory=True).to(task.device)
    if not isinstance(base, NetworkClassifier):
        raise InputError(f"Table 5.1 needs a network, which {job.inputs[1]} is not")
    probes = {
        "train": task.train[:size],
        "validation": task.validation[:size],
        "test": task.test(size),
    }
    finished = retrain(base.network, task.train, probes, job.settings, task.checkpoint)
    frame = retraining_frame(finished, task.test(job.settings["strongest_size"]), job.settings)
    facts = {"training_images": len(task.train), "classes": len(task.dataset.class_names)}
    write_frame(job.outputs[0], frame, task.provenance | facts)
    chosen = NetworkClassifier(base.origin, finished.chosen, None)
    save_model(chosen, job.outputs[1], task.provenance)
    task.checkpoint.discard()


if __name__ == "__main__":
    run(main)
