"""One row of Table 5.1, image by image."""

from functools import partial
from pathlib import Path
from warnings import catch_warnings

import pandas as pd

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.data.dataset import Examples
from advsimple.methods.training import RetrainingRow
from advsimple.models.files import save_model
from advsimple.models.network import NetworkClassifier
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.job import JobContext
from advsimple.storage.frames import write_frame
from advsimple.training.retrain import Retraining, retrain


def retrain_row(
    context: JobContext,
    options: RetrainingRow,
    data: Path,
    model: Path,
    history: Path,
    chosen: Path,
) -> None:
    job, size = TorchJob(context, options, data), options.curve_size
    base = job.load(model)
    assert isinstance(base, NetworkClassifier)
    probes = {
        "train": job.train[:size],
        "validation": job.validation[:size],
        "test": job.test(size),
    }
    # The curve uses `size` test images. Before training, the other test images are measured too.
    rest, starts = job.test(options.test_size)[size:], []

    def at_start() -> None:
        if len(rest):
            x, y = rest.images(), rest.classes
            result = evaluate(base.network, x, y, options.norm, eps=options.radius, attack="pgd")
            verdicts = {"correct": result.correct.cpu(), "robust": result.robust.cpu()}
            starts.append(pd.DataFrame(verdicts).assign(split="rest of test", step=0, attack="pgd"))

    finished = retrain(base.network, job.train, probes, options, job.checkpoint, at_start)
    facts = {
        "training_images": len(job.train),
        "classes": len(job.dataset.train.classes.unique()),
        "trivial": 100 * int(probes["test"].classes.bincount().max()) / len(probes["test"]),
        "losses": finished.losses.tolist(),
    }
    # The warnings are stored in the header, and the table's note repeats them.
    with catch_warnings(action="ignore", category=SuspectEvaluation):
        frame, doubts = _verdicts(finished, job.test(options.strongest_size), options)
    frame = pd.concat([frame, *starts], ignore_index=True)
    write_frame(history, frame, job.provenance | facts | {"doubts": doubts})
    save_model(NetworkClassifier(base.origin, finished.chosen, None), chosen, job.provenance)
    job.checkpoint.discard()


def _verdicts(
    run: Retraining, test: Examples, options: RetrainingRow
) -> tuple[pd.DataFrame, list[str]]:
    """Return PGD's verdicts at each evaluation, and the strongest attack's on the best network.

    The second value lists the warnings of the strongest attack.
    """
    frames = []
    for step, correct, robust in zip(run.steps, run.correct, run.robust, strict=True):
        columns = {"split": run.splits, "correct": correct.numpy(), "robust": robust.numpy()}
        frames.append(pd.DataFrame(columns).assign(step=step, attack="pgd"))
    attack = partial(
        evaluate, run.chosen, test.images(), test.classes, options.norm, eps=options.radius
    )
    plain = attack(attack="pgd")
    strong = attack(distances=False, steps=options.attack_steps, restarts=options.restarts)
    verdicts = {"correct": strong.correct.cpu(), "robust": (strong.robust & plain.robust).cpu()}
    step = run.steps[run.chosen_index]
    frames.append(pd.DataFrame(verdicts).assign(split="test", step=step, attack="strongest"))
    return pd.concat(frames, ignore_index=True), strong.flags
