"""Attack one shard of the test set."""

from collections.abc import Callable

import pandas as pd
from job import Job, run
from torch import nn
from torch_job import TorchJob

from advsimple.data.dataset import Examples
from advsimple.measurements.robustness import attack_shard
from advsimple.models.load import load_model
from advsimple.storage.frames import write_frame

Extension = Callable[[nn.Module, Examples, pd.DataFrame], pd.DataFrame]


def main(job: Job, extend: Extension = lambda model, test, frame: frame) -> None:
    task = TorchJob(job)
    model = load_model(job.inputs[1], run_factory=True).to(task.device)
    test = task.test(job.settings["test_size"])
    frame = extend(model, test, attack_shard(model, test, job.settings, task.checkpoint))
    write_frame(job.outputs[0], frame, task.provenance | {"report": model.report})
    task.checkpoint.discard()


if __name__ == "__main__":
    run(main)
