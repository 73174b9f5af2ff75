"""The tables and figures of transferred attacks, and of the distances to an error."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import quantile_test

from advsimple.pipeline.config.load import STAND_IN
from advsimple.pipeline.plan.study import ModelsView
from advsimple.reporting.accuracy import NAMES, STAND_IN_NOTE, THREAT, accuracy_row, suspicion
from advsimple.reporting.results import (
    Attacks,
    by_dataset,
    on_common_images,
    read_results,
    threat_name,
)
from advsimple.reporting.style import COLOURS, Plot, legend_below, new_figure, panels, plain
from advsimple.reporting.table import (
    MISSING,
    Column,
    Row,
    Table,
    number,
    percent,
    significant,
    text,
)
from advsimple.studies.transfer.claims import is_second_seed, transfer_rows
from advsimple.studies.transfer.study import NETWORK_KINDS, Kind, TransferView

_ROW_HEIGHT, _MARGIN = 0.125, 0.6  # inches
_KIND_LOOKS = {
    Kind.KERNEL: ("A kernel on the pixels", COLOURS[0]),
    Kind.ON_FEATURES: ("A kernel on a network's features", COLOURS[3]),
    **dict.fromkeys(NETWORK_KINDS, ("Another network", "0.65")),
}


def describe_transfer(rows: list[dict[str, Any]]) -> str:
    samples = (
        f"{row['dataset_label']}: {threat_name(row['norm'], row['eps'])}, {row['n']:,} test images."
        for row in rows
    )
    attack = "The attack is 20 steps of PGD, and the noise is Gaussian, at the full radius."
    return " ".join([attack, *dict.fromkeys(samples)])


def transfer(options: TransferView, transfers: dict[str, Path]) -> Table:
    """Attacks carried from model to model.

    Images are changed to fool one model, and another model is then tested on them. If two models
    are weak in the same directions, the attack made on one harms the other more than random noise
    of the same size does.
    """
    rows = transfer_rows(options, transfers)
    columns = [
        text("Data", "dataset_label"),
        text("Tested on", "target_label"),
        text("Attack made on", "source_label"),
        percent("Accuracy", "accuracy"),
        _with_interval("Fall", "fall", "{:z.1f}".format),
        _with_interval("Share", "share", "{:z.0f}".format),
        number("Cosine", "cosine"),
    ]
    note = (
        "Accuracy is in percent, and Fall is how many points lower it is than under random noise. "
        "Both have 95% intervals. A second seed is the same model, trained again with other random "
        "draws. Share is the fall in percent of the fall that the attack made on the first seed "
        "causes, with a 99% interval. Cosine is the mean cosine between the two models' gradients "
        "on clean images. If any model has a second seed, only second seeds are shown as tested "
        "models. The CSV has every pair."
    )
    pairs: list[dict[str, Any]] = [row | {"places": [place]} for place, row in enumerate(rows)]
    shown = [row for row in pairs if is_second_seed(row, "target")] or pairs
    shown.sort(key=lambda row: (list(transfers).index(row["dataset"]), row["target_label"]))
    return Table(rows, columns, f"{note} {describe_transfer(rows)}", shown)


def distances(options: ModelsView, attacks: Attacks) -> Table:
    """How far away are the errors?

    The distance from a correctly classified image to the nearest error that the strongest attack
    finds. For an RBF classifier, it depends on the kernel's width.
    """
    rows = []
    for group in by_dataset(read_results(options, attacks)):
        for result in on_common_images(group, "searched"):
            row, run = accuracy_row(result), result.runs[0]
            found, ends = run["distance"][run["correct"]], (np.nan, np.nan)
            if len(found):
                ends = quantile_test(found).confidence_interval()
            row |= {"median_distance": found.median(), "bandwidth": result.report.get("bandwidth")}
            rows.append(row | {"median_distance_low": ends[0], "median_distance_high": ends[1]})
    columns = [
        *NAMES,
        THREAT,
        number("Training images", "training_images", ",.0f"),
        number("Chosen width", "bandwidth", "g"),
        number("Test images", "n", ","),
        percent("Natural", "natural"),
        _with_interval("Median distance", "median_distance", significant),
    ]
    note = (
        "Brackets hold 95% intervals, and distances are for the first seed. A width is a fraction "
        "of the distance from an all-black image to an all-white one. The thesis's RBF has width 1."
    )
    return Table(rows, columns, " ".join([note, *filter(None, map(suspicion, rows))]))


def _with_interval(title: str, key: str, form: Callable[[float], str]) -> Column:
    def cell(row: Row) -> str:
        value, low, high = (form(row[key + end]) for end in ("", "_low", "_high"))
        return MISSING if np.isnan(row[key]) else f"{value} [{low}, {high}]"

    return Column(title, cell, [key, f"{key}_low", f"{key}_high"])


def figure_transfer(options: TransferView, transfers: dict[str, Path]) -> Plot:
    """Which networks fail as kernels do?

    Each panel is a network. A bar is the accuracy that the network loses on images that were
    changed to fool another model, beyond what random noise of the same size costs it. The dashed
    line is the same loss for images that were changed to fool a copy of the network, trained from
    another seed. A model whose bar reaches that line shares as much of the network's weakness as
    the copy does.
    """
    rows = transfer_rows(options, transfers)
    frame = pd.DataFrame(rows)
    is_first_seed = frame["source"] == frame["source_model"]
    is_same_model = frame["source"] == frame["target_model"]
    yardsticks = frame[is_same_model & (frame["source"] != frame["target"])]
    networks = yardsticks[yardsticks["target_kind"].isin(NETWORK_KINDS)]
    others = frame[is_first_seed & ~is_same_model & frame["source_kind"].isin(_KIND_LOOKS)]
    # Without a network that has a second seed, every model gets a panel.
    shown = networks if len(networks) else frame[frame["source"] == frame["target"]]
    others = others.merge(shown[["dataset", "target"]])
    # A network and its stand-in on another data set share a row.
    others["source_label"] = others["source_label"].str.removesuffix(STAND_IN)
    sources = list(dict.fromkeys(others["source_label"]))
    figure, axes = panels(
        len(shown), columns=3, row_height=0.16 * len(sources) + 0.8, sharex=True, sharey=True
    )
    for panel, own in zip(axes, shown.to_dict("records"), strict=True):
        attacks = others[
            (others["dataset"] == own["dataset"]) & (others["target"] == own["target"])
        ]
        for kind, bars in attacks.groupby("source_kind"):
            (label, colour), half = _KIND_LOOKS[Kind(str(kind))], bars["fall_high"] - bars["fall"]
            places = bars["source_label"].map(sources.index)
            panel.barh(
                places, bars["fall"], xerr=half, color=colour, label=label, error_kw={"lw": 0.6}
            )
        if len(networks):
            panel.axvline(own["fall"], color="k", ls="--", lw=1, label="A copy of the network")
        panel.axvline(0, color="0.3", linewidth=0.6)
        panel.set_title(plain(f"{own['dataset_label']}\n{own['source_label']}"))
        panel.set_xlabel("Accuracy lost (points)")
        panel.tick_params(labelbottom=True)
    axes[0].set_yticks(range(len(sources)), map(plain, sources))
    axes[0].set(ylabel="Attack made on", ylim=(len(sources) - 0.4, -0.6))
    legend_below(figure, columns=3)
    note = "Whiskers are 95% intervals. A network has no bar in its own panel."
    if frame["source_label"].str.endswith(STAND_IN).any():
        meaning = STAND_IN_NOTE.removesuffix(".")
        note += f" {meaning}, and its attack is in the row of the network that it replaces."
    return Plot(figure, f"{note} {describe_transfer(rows)}")


def figure_transfer_matrix(options: TransferView, transfers: dict[str, Path]) -> Plot:
    """Every model under every other's attack.

    A row's images were changed to fool that model, and a column is the model that then classifies
    them. Columns are numbered as the rows are. Orange maps give accuracy, which is darker where it
    is lower. Blue maps give the mean cosine between the two models' gradients, which is 1 where
    they point the same way. Random noise shows what a change does without any shared weakness.
    """
    rows = transfer_rows(options, transfers)
    groups = [group for _, group in pd.DataFrame(rows).groupby("dataset", sort=False)]
    heights = [_ROW_HEIGHT * group["source"].nunique() + _MARGIN for group in groups]
    # Side by side, the cells of this many models would be too narrow for their numbers.
    figure, axes = new_figure(2 * len(groups), 1, height=2 * sum(heights))
    for (top, bottom), group in zip(axes.reshape(-1, 2), groups, strict=True):
        data = plain(group["dataset_label"].iloc[0])
        _matrix(top, group, "accuracy", "{:.0f}", "Oranges_r", (0, 100))
        _matrix(bottom, group, "cosine", "{:z.2f}", "Blues", (0, 1))
        sources = group.drop_duplicates("source")["source_label"].map(plain)
        # The two controls come first, and are no targets.
        names = [name + f" ({place - 1})" * (place > 1) for place, name in enumerate(sources)]
        for panel, title in ((top, "accuracy (%)"), (bottom, "cosine of the gradients")):
            panel.set_yticks(np.arange(len(names)) + 0.5, names)
            panel.set(title=f"{data}: {title}", ylabel="Attack made on", ylim=(len(names), 0))
    return Plot(figure, describe_transfer(rows))


def _matrix(
    panel: Axes, group: pd.DataFrame, key: str, form: str, colours: str, ends: tuple[float, float]
) -> None:
    values = group[key].to_numpy().reshape(group["source"].nunique(), -1)
    mesh = panel.pcolormesh(values, cmap=colours, vmin=ends[0], vmax=ends[1])
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            ink = "white" if np.mean(mesh.to_rgba(value)[:3]) < 0.5 else "black"
            place = column + 0.5, row + 0.5
            panel.text(*place, form.format(value), ha="center", va="center", color=ink, size=5.5)
    count = values.shape[1]
    panel.set_xticks(np.arange(count) + 0.5, [f"({n})" for n in range(1, count + 1)])
    panel.set_xlabel("Tested on")
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
