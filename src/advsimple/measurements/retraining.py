"""One row of Table 5.1, image by image."""

from typing import Any

import pandas as pd

from advsimple.attacks.evaluate import evaluate
from advsimple.data.dataset import Examples
from advsimple.training.retrain import Retraining


def retraining_frame(run: Retraining, test: Examples, settings: dict[str, Any]) -> pd.DataFrame:
    """Return PGD's verdicts at each evaluation, and the strongest attack's on the chosen one."""
    frames = [
        pd.DataFrame({"split": run.splits, "correct": correct, "robust": robust}).assign(
            step=step, attack="pgd"
        )
        for step, correct, robust in zip(
            run.steps, run.correct.numpy(), run.robust.numpy(), strict=True
        )
    ]
    problem = run.chosen, test.images(), test.classes, settings["norm"]
    effort = {"steps": settings["attack_steps"], "restarts": settings["restarts"]}
    plain = evaluate(*problem, eps=settings["eps"], attack="pgd")
    strong = evaluate(*problem, eps=settings["eps"], distances=False, **effort)
    verdicts = {"correct": strong.correct.cpu(), "robust": (strong.robust & plain.robust).cpu()}
    step = run.steps[run.chosen_index]
    frames.append(pd.DataFrame(verdicts).assign(split="test", step=step, attack="strongest"))
    return pd.concat(frames, ignore_index=True)
