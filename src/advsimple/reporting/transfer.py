"""How each model fares under the attack on each other one."""

from pathlib import Path
from statistics import NormalDist
from typing import Any

import pandas as pd

from advsimple.pipeline.config.views import TransferView
from advsimple.reporting.proportions import accuracy
from advsimple.reporting.results import threat_name
from advsimple.storage.frames import read_frame

_CONTROLS = {"clean": "Nothing", "noise": "Random noise"}
_Z = NormalDist().inv_cdf(0.975)


def transfer_rows(view: TransferView, transfers: dict[str, Path]) -> list[dict[str, Any]]:
    rows = []
    for dataset, path in transfers.items():
        entry, models = view.datasets[dataset], view.rows[dataset]
        labels = _CONTROLS | {
            name: row.label + ", second seed" * (name != row.model) for name, row in models.items()
        }
        pairs = dict(iter(read_frame(path)[0].groupby(["source", "target"], sort=False)))
        for source in labels:
            for target in models:
                images = pairs[source, target]
                names = {"dataset": dataset, "source": source, "target": target}
                rows.append(
                    names
                    | accuracy("accuracy", [images["correct"]])
                    | _fall(pairs["noise", target]["correct"], images["correct"])
                    | {"cosine": images["cosine"].mean(), "n": len(images)}
                    | {"eps": entry.eps, "norm": entry.norm, "dataset_label": entry.label}
                    | {"source_label": labels[source], "target_label": labels[target]}
                )
    return rows


def _fall(under_noise: pd.Series, attacked: pd.Series) -> dict[str, float]:
    """Return the points lost beyond noise's, with a 95% interval for pairs on the same images."""
    losses = 100 * (under_noise.to_numpy(float) - attacked.to_numpy(float))
    mean, half = losses.mean(), _Z * losses.std() / len(losses) ** 0.5
    return {"fall": mean, "fall_low": mean - half, "fall_high": mean + half}


def describe_transfer(rows: list[dict[str, Any]]) -> str:
    samples = (
        f"{row['dataset_label']}: {threat_name(row['norm'], row['eps'])}, {row['n']:,} test images."
        for row in rows
    )
    attack = "The attack is Table 4.2's, and the noise is Gaussian, at the full radius."
    return " ".join([attack, *dict.fromkeys(samples)])
