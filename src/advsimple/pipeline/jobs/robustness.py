"""Attack results for a shard of the test set."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.data.dataset import Examples, thesis_order
from advsimple.margins.certify import certificates
from advsimple.pipeline.config.config import PLAIN_STEPS, Shard, strongest_gradients
from advsimple.pipeline.jobs.torch_job import Columns, Pieces, TorchJob, piece_size
from advsimple.pipeline.plan.job import JobContext
from advsimple.runtime.user_code import load_callable
from advsimple.storage.checkpoint import Checkpoint
from advsimple.storage.frames import write_frame

# The images are dealt to the shards in blocks of this size, which is the same on every device.
_DEAL = 250
_COLUMNS = {
    "index": int,
    "label": int,
    # With more than two classes, the true class's lead over the runner-up.
    "score": float,
    "correct": bool,
    "pgd_robust": bool,
    # Whether `robust` is the strongest attack's verdict. If not, it repeats `pgd_robust`.
    "attacked": bool,
    "robust": bool,
    # The nearest error that any attack found, and whether the minimal-norm search ran.
    "distance": float,
    "searched": bool,
    "stalled": bool,
    "unfinished": bool,
}
# From a model, images and a norm to the radii of each certificate.
Certify = Callable[[nn.Module, Tensor, str], dict[str, Tensor]]


class BeatenCertificate(RuntimeError):
    """An attack found an error inside a certified radius, so one of the two is wrong."""


def require_unbeaten(radius: np.ndarray, distance: np.ndarray) -> None:
    beaten = np.flatnonzero(distance < radius)
    if len(beaten):
        first = beaten[0]
        raise BeatenCertificate(
            f"{len(beaten)} certificates are beaten: row {first} is certified to "
            f"{radius[first]:.6g}, but has an error at {distance[first]:.6g}. Please report this."
        )


def attack(
    context: JobContext,
    options: Shard,
    data: Path,
    model: Path,
    attacks: Path,
    certify: Certify | None = None,
) -> None:
    job = TorchJob(context, options, data)
    victim, test = job.load(model), job.dataset.test.to(job.device)
    frame, warnings = attack_shard(victim, test, options, job.checkpoint, certify)
    write_frame(attacks, frame, job.provenance | {"report": victim.report, "warnings": warnings})
    job.checkpoint.discard()


def own_attacks(options: Shard) -> dict[str, Any]:
    return {name: load_callable(reference) for name, reference in options.attacks.items()}


def attack_shard(
    model: nn.Module,
    test: Examples,
    options: Shard,
    checkpoint: Checkpoint | None = None,
    certify: Certify | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each of the shard's images, and the doubts about the model as a whole.

    `certify` adds the column `certified`, the best radius, and one for each certificate.
    """
    sample = thesis_order(len(test))[: options.test_size].numpy()
    places = np.flatnonzero(np.arange(len(sample)) // _DEAL % options.shards == options.shard)
    if not len(places):
        return pd.DataFrame({name: np.empty(0, kind) for name, kind in _COLUMNS.items()}), []
    stages = _Stages(model, test, options, Pieces(checkpoint))
    frame = pd.DataFrame(stages.attack("PGD", sample[places], PLAIN_STEPS, attack="pgd"))
    frame["attacked"] = places < (options.strongest_size or len(sample))
    frame["searched"] = frame["attacked"] & (places < (options.distance_size or len(sample)))
    frame = frame.assign(pgd_robust=frame["robust"], unfinished=False)[list(_COLUMNS)]
    radii = stages.certificates(sample[places], certify) if certify else {}
    proven = np.max([np.zeros(len(frame)), *radii.values()], axis=0)
    # Unless its distance is wanted, an image that is broken or proven needs no more work.
    undecided = frame["attacked"] & ~frame["searched"] & frame["robust"] & (proven <= options.eps)
    for chosen, distances in ((frame["searched"] & frame["correct"], True), (undecided, False)):
        if chosen.any():
            found = stages.strongest(frame["index"][chosen].to_numpy(), distances)
            found["robust"] = found["robust"] & frame["robust"][chosen].to_numpy()
            found["distance"] = np.minimum(found["distance"], frame["distance"][chosen].to_numpy())
            for name in ("robust", "distance", "stalled", "unfinished"):
                frame.loc[chosen, name] = found[name]
    for flag in ("stalled", "unfinished"):
        frame[flag] &= frame["robust"] & (proven <= options.eps)
    if radii:
        require_unbeaten(np.where(frame["correct"], proven, 0), frame["distance"].to_numpy())
        frame = frame.assign(certified=proven, **{f"certified_{n}": r for n, r in radii.items()})
    for doubt in stages.doubts:
        logging.getLogger("advsimple").warning("%s", doubt)
    return frame.sort_values("index", ignore_index=True), list(stages.doubts)


class _Stages:
    """Each stage takes all its images together, so that the unbroken images still fill a batch."""

    def __init__(self, model: nn.Module, test: Examples, options: Shard, pieces: Pieces) -> None:
        self._model, self._test, self._options, self._pieces = model, test, options, pieces
        self._size = partial(piece_size, model, test[:1].images())
        self.doubts: dict[str, None] = {}

    def strongest(self, rows: np.ndarray, distances: bool) -> Columns:
        steps, restarts = self._options.attack_steps, self._options.restarts
        return self.attack(
            "distances" if distances else "the strongest attack",
            rows,
            strongest_gradients(steps, restarts),
            attack=["strongest", *own_attacks(self._options).values()],
            distances=distances,
            seed=self._options.seed,
            steps=steps,
            restarts=restarts,
        )

    def certificates(self, rows: np.ndarray, certify: Certify) -> Columns:
        def work(piece: np.ndarray) -> dict[str, Tensor]:
            return certify(self._model, self._examples(piece).images(), self._options.norm)

        # In one piece, since much of the work is done once for a model.
        return self._pieces.run("certificates", rows, len(rows), work)

    def attack(self, stage: str, rows: np.ndarray, gradients: int, **effort: Any) -> Columns:
        def work(piece: np.ndarray) -> dict[str, Any]:
            chosen, norm, eps = self._examples(piece), self._options.norm, self._options.eps
            x, y = chosen.images(), chosen.labels()
            # The flags of single images are stored, and the tables count them.
            with catch_warnings(action="ignore", category=SuspectEvaluation):
                result = evaluate(self._model, x, y, norm, eps=eps, **effort)
            text = "".join(f"{doubt}\n" for doubt in result.warnings).encode()
            return {
                "index": piece,
                "label": y,
                "score": result.margin.double() * (y if self._test.positive else 1),
                "correct": result.correct,
                "robust": result.robust,
                "unfinished": result.unfinished,
                "distance": result.found_distance,
                "stalled": result.stalled,
                "doubts": np.frombuffer(text, np.uint8),
            }

        found = self._pieces.run(stage, rows, self._size(gradients), work)
        self.doubts |= dict.fromkeys(bytes(found.pop("doubts")).decode().splitlines())
        return found

    def _examples(self, rows: np.ndarray) -> Examples:
        return self._test[torch.tensor(rows, device=self._test.classes.device)]


def attack_and_certify(
    context: JobContext, options: Shard, data: Path, model: Path, attacks: Path
) -> None:
    attack(context, options, data, model, attacks, certificates)
