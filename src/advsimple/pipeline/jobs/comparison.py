"""Each attack on its own, to show what it adds."""

import warnings
from pathlib import Path

import pandas as pd

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.attacks.suite import NAMED
from advsimple.pipeline.config.sweeps import ComparisonRun
from advsimple.pipeline.jobs.robustness import own_attacks
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.context import JobContext
from advsimple.storage.frames import write_frame

_BLACK_BOX = ("square", "finite_differences", "hop_skip_jump")


def compare(
    context: JobContext,
    options: ComparisonRun,
    data: Path,
    models: dict[str, Path],
    comparison: Path,
) -> None:
    job, frames = TorchJob(context, options, data), []
    test = job.test(options.test_size)
    ours = {name: name for name in NAMED if options.black_box or name not in _BLACK_BOX}
    for model, path in models.items():
        victim = job.load(path)
        for name, attack in (ours | own_attacks(options)).items():
            # One attack alone is expected to be weak.
            with warnings.catch_warnings(action="ignore", category=SuspectEvaluation):
                result = evaluate(
                    victim,
                    test.images(),
                    test.labels(),
                    options.norm,
                    eps=options.eps,
                    attack=attack,
                    steps=None if name == "pgd" else options.attack_steps,
                    restarts=options.restarts,
                    distances=False,
                    seed=options.seed,
                )
            *_, passes = result.passes.values()
            # An attack that does not suit the model leaves it alone.
            if passes or name not in ours:
                verdicts = result.to_frame()[["correct", "robust"]].reset_index()
                frames.append(verdicts.assign(model=model, attack=name, passes=passes / len(test)))
    write_frame(comparison, pd.concat(frames or [pd.DataFrame(columns=["model"])]), job.provenance)
