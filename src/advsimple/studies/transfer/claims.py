"""How each model fares under each other's attack, and the verdicts on a shared root cause."""

from collections.abc import Iterator
from pathlib import Path
from statistics import NormalDist

import numpy as np
from markupsafe import Markup

from advsimple.reporting.accuracy import accuracy
from advsimple.reporting.table import Row
from advsimple.reporting.verdicts import (
    UNDECIDED,
    Claim,
    Finding,
    Line,
    Measured,
    Rows,
    Topic,
    Verdict,
    data_obstacles,
    interval,
    link,
    radius_obstacles,
    sentence,
)
from advsimple.storage.frames import read_frame
from advsimple.studies.transfer.study import NETWORK_KINDS, Kind, TransferView

_CONTROLS = {"clean": "Nothing", "noise": "Random noise"}
# The wider interval allows for taking the best of several kernels.
_Z_95, _Z_99 = (NormalDist().inv_cdf(level) for level in (0.975, 0.995))
_HALF = 50
_DISAGREE = "The networks of this kind disagree: one has a share above half, and another below."
_CONJECTURE = (
    "“We conjecture that the non-robustness of naturally trained neural networks may have the same "
    "root cause as the non-robustness of naturally trained kernel methods”"
)
_RULE = (
    "Each network is trained twice, from two seeds, and the second is tested. An attack's share is "
    "the harm that it does, in percent of the harm done by the attack made on the first seed. "
    "Supported if, for every network of this kind, the attack made on some kernel classifier of "
    "the pixels has a share above 50% throughout its 99% interval. Differs if all such intervals "
    "lie below 50%. Shared errors are evidence of a shared cause, and no proof."
)
ROOT_CAUSE = {
    kind: Finding(
        Topic("figure_transfer"),
        f"Chapter 4: the same root cause, for {kind} networks",
        _CONJECTURE,
        rule=_RULE,
        if_true=Verdict.SUPPORTED,
        because="No attack made on a kernel classifier does these networks half as much harm as an "
        "attack made on a copy of the network does.",
    )
    for kind in NETWORK_KINDS
}
_LIMIT = (
    "Attacks that transfer show that two models are weak in the same directions, but not why. They "
    "are evidence for the conjecture of a shared root cause, but they cannot prove it."
)


def transfer_rows(view: TransferView, transfers: dict[str, Path]) -> Rows:
    rows = []
    for dataset, path in transfers.items():
        entry, models, kinds = view.datasets[dataset], view.rows[dataset], view.kinds[dataset]
        labels = _CONTROLS | {
            name: row.label + ", second seed" * (name != row.model) for name, row in models.items()
        }
        pairs = dict(iter(read_frame(path)[0].groupby(["source", "target"], sort=False)))
        # For each pair and image, the points lost beyond those that noise costs.
        losses = {
            (source, target): 100 * pairs["noise", target]["correct"].to_numpy(float)
            - 100 * pairs[source, target]["correct"].to_numpy(float)
            for source in labels
            for target in models
        }
        # A seed also draws the training images. A first seed shares its images with the kernels,
        # which would favour them over the yardstick. So only second seeds are judged.
        first_seeds = {name: row.model for name, row in models.items() if name != row.model}
        for source, target in losses:
            images, yardstick = (
                pairs[source, target],
                losses.get((first_seeds.get(target, ""), target)),
            )
            rows.append(
                {"dataset": dataset, "source": source, "target": target}
                | accuracy("accuracy", [images["correct"]])
                | _fall(losses[source, target])
                | {"cosine": images["cosine"].mean(), "n": len(images)}
                | {"eps": entry.eps, "norm": entry.norm, "dataset_label": entry.label}
                | {"source_label": labels[source], "target_label": labels[target]}
                | {"source_kind": kinds.get(source), "target_kind": kinds[target]}
                | _share(losses[source, target], yardstick)
                | {"source_model": models[source].model if source in models else None}
                | {"target_model": models[target].model}
            )
    return rows


def _fall(losses: np.ndarray) -> dict[str, float]:
    """Return the mean loss, with its 95% interval."""
    mean, half = losses.mean(), _Z_95 * losses.std() / len(losses) ** 0.5
    return {"fall": mean, "fall_low": mean - half, "fall_high": mean + half}


def _share(losses: np.ndarray, yardstick: np.ndarray | None) -> dict[str, float]:
    """Return the mean loss in percent of the yardstick's, with Fieller's 99% interval.

    There is no such interval unless the yardstick's own interval lies above zero.
    """
    means, ends = np.zeros(2), np.full(2, np.nan)
    if yardstick is not None and len(losses) > 1:
        means = np.array([losses.mean(), yardstick.mean()])
        # The ends are the ratios r at which mean(losses - r yardstick) is just significant.
        form = np.outer(means, means) - _Z_99**2 * np.cov(losses, yardstick) / len(losses)
        if means[1] > 0 and form[1, 1] > 0:
            root = np.sqrt(max(form[0, 1] ** 2 - form[0, 0] * form[1, 1], 0))
            ends = 100 * (form[0, 1] + np.array([-root, root])) / form[1, 1]
    share = np.nan if np.isnan(ends[0]) else 100 * means[0] / means[1]
    return {"share": share, "share_low": ends[0], "share_high": ends[1]}


def root_cause_claims(measured: Measured) -> Iterator[Claim]:
    rows = measured.tables["transfer"]
    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        entry = measured.view.datasets[dataset]
        for kind, finding in ROOT_CAUSE.items():
            if not (networks := _kernel_attacks(rows, dataset, kind)):
                yield finding.untested(dataset)
                continue
            shared = [any(row["share_low"] > _HALF for row in each) for each in networks]
            apart = [all(row["share_high"] < _HALF for row in each) for each in networks]
            doubts = []
            if not (all(shared) or all(apart)):
                doubts = [_DISAGREE if any(shared) and any(apart) else UNDECIDED]
            ours = Markup(". ").join(_describe(_strongest(each)) for each in networks)
            obstacles = data_obstacles(entry) + radius_obstacles(entry)
            yield finding.judge(dataset, all(shared), ours, obstacles, doubts)


def is_second_seed(row: Row, role: str) -> bool:
    """Say whether the row's `source` or `target` is a model's second seed."""
    return row[role] not in _CONTROLS and row[role] != row[f"{role}_model"]


def _kernel_attacks(rows: Rows, dataset: str, kind: Kind) -> list[Rows]:
    """Return, for the second seed of each network of this kind, the kernels' attacks on it."""
    networks: dict[str, Rows] = {}
    for row in (row for row in rows if row["dataset"] == dataset):
        is_pair = (row["source_kind"], row["target_kind"]) == (Kind.KERNEL, kind)
        if is_pair and is_second_seed(row, "target") and not is_second_seed(row, "source"):
            networks.setdefault(row["target"], []).append(row)
    return list(networks.values())


def _strongest(attacks: Rows) -> Row:
    return max(attacks, key=lambda row: row["fall"])


def _describe(row: Row) -> Markup:
    text = (
        "Images made to fool “{source_label}” lower the accuracy of “{target_label}” by {} points"
    )
    fall = sentence(text, link(row, "fall", "z.1f"), **row)
    if np.isnan(row["share"]):
        return fall + ", and those made to fool the first seed do no clear harm"
    text = "{}, which is {}% {} of the harm done by images made to fool the first seed"
    return sentence(text, fall, link(row, "share", "z.0f"), interval(row, "share", "z.0f"))


def summary(measured: Measured, claims: list[Claim]) -> Iterator[Line]:
    words = {
        Verdict.SUPPORTED: "share much of their weakness with kernel classifiers",
        Verdict.DIFFERS: "share little of their weakness with kernel classifiers",
        Verdict.INCONCLUSIVE: "give no single answer",
    }
    strongest = []
    for kind, finding in ROOT_CAUSE.items():
        for claim in (c for c in claims if c.topic is finding.topic and c.verdict in words):
            label = measured.view.datasets[claim.dataset].label
            text = f"On {{}}, the {kind} networks that we tried {words[claim.verdict]}. {{}}."
            yield Line("A", 2, sentence(text, label, claim.ours), "figure_transfer")
            networks = _kernel_attacks(measured.tables["transfer"], claim.dataset, kind)
            strongest += [row for row in map(_strongest, networks) if not np.isnan(row["share"])]
    if len(strongest) > 1:
        least, *_, most = sorted(strongest, key=lambda row: row["share"])
        text = (
            'We also test <a href="#figure_transfer">which networks fail as kernel classifiers '
            "do</a>. Depending on the network, images made to fool a kernel classifier do from {}% "
            "to {}% as much harm as images made to fool a copy of the network."
        )
        yield Line("new", 2, sentence(text, *(link(row, "share", "z.0f") for row in (least, most))))
    distances: dict[str, list[Markup]] = {}
    for row in measured.tables.get("distances", []):
        if np.isfinite(row["median_distance"]):
            median = sentence("{} for “{label}”", link(row, "median_distance", "#.3g"), **row)
            distances.setdefault(row["dataset_label"], []).append(median)
    for label, medians in distances.items():
        text = "On {}, the median distance from an image to an error is {}."
        yield Line("A", 3, sentence(text, label, Markup(", ").join(medians)), "distances")
    if claims:
        yield Line("limits", 5, _LIMIT)
