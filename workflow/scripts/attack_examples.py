"""Attack a few test images with the whole radius, for Figure 4.3.1."""

import torch
from job import Job, run
from torch_job import TorchJob

from advsimple.attacks.pgd import plain_pgd
from advsimple.attacks.target import Target
from advsimple.attacks.threat import Threat
from advsimple.models.load import load_model
from advsimple.storage.arrays import write_arrays


def main(job: Job) -> None:
    task = TorchJob(job)
    test = task.test(job.settings["size"])
    x, y = test.images().flatten(1), test.signs()
    images, scores = [], []
    for path in job.inputs[1:]:
        target = Target(load_model(path, run_factory=True).to(task.device), test.pixels.shape[1:])
        eps, steps = job.settings["eps"], job.settings["steps"]
        images.append(plain_pgd(target, Threat(), x, y, eps, steps, early_stop=False))
        scores.append(target.scores(images[-1]).float())
    tensors = {
        "clean": test.images(),
        "labels": y,
        "adversarial": torch.stack(images).view(-1, *test.pixels.shape),
        "scores": torch.stack(scores),
    }
    write_arrays(job.outputs[0], {k: v.cpu().numpy() for k, v in tensors.items()}, task.provenance)


if __name__ == "__main__":
    run(main)
