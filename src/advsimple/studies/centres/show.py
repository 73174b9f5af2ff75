"""The learned centres, and the certified models beside the nearest-prototype classifier."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from advsimple.pipeline.plan.study import ModelsView
from advsimple.reporting.accuracy import NAMES, THREAT, accuracy, accuracy_row, names
from advsimple.reporting.results import Attacks, read_results, threat_name
from advsimple.reporting.style import Plot, draw_image, new_figure, plain
from advsimple.reporting.table import Table, number, percent
from advsimple.reporting.verdicts import Claim, Line, Measured, link, sentence
from advsimple.storage.arrays import read_arrays
from advsimple.storage.frames import read_frame

_LABEL_COLUMNS, _ROW_HEIGHT = 14, 0.58
# Above this agreement with its nearest centres, a model is said to act as they do.
_ALMOST = 95
_BEHIND = " behind the curve"
_NOT_BLIND = (
    "We chose the recipe of our certified models on validation images, but the test sets of MNIST "
    "and CIFAR-10 were not hidden from us. Three early versions were scored on both validation and "
    "test images, and ranked alike. Two more recipes were then scored on the test sets, and the "
    "second is the one used."
)
_CURVE_NOT_BLIND = (
    " Three early versions of the models behind the pixel curve were each scored once on MNIST's "
    "test set."
)


def figure_centres(options: ModelsView, pictures: dict[str, Path]) -> Plot:
    """The centres of the certified models.

    A centre is an image that the model stores and training may change. Under a test image of each
    class is the centre that lies nearest to it, which nearly always decides its label. Training has
    moved the centres away from real images, to where they defend best.
    """
    drawn: dict[str, dict[str, np.ndarray]] = {}
    notes = []
    for name, row in options.rows.items():
        (arrays, header), behind = read_arrays(pictures[name]), _BEHIND * (row.group == "curved")
        lines = drawn.setdefault(row.dataset, {row.dataset_label: arrays["images"]})
        if (label := f"Nearest centre{behind}") not in lines:
            lines[label] = arrays["centres"].clip(0, 1)
            notes.append(f"{row.dataset_label}: {header['centres']:,} centres{behind}.")
    rows = [line for lines in drawn.values() for line in lines.items()]
    columns = max(len(images) for _, images in rows)
    figure, axes = new_figure(len(rows), columns, height=_ROW_HEIGHT * len(rows))
    figure.set_layout_engine("compressed", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    for panels, (label, images) in zip(axes, rows, strict=True):
        blanks = np.ones((columns - len(images), *images.shape[1:]))
        for panel, image in zip(panels, [*images, *blanks], strict=True):
            draw_image(panel, image)
        name = plain(textwrap.fill(label, _LABEL_COLUMNS))
        panels[0].set_ylabel(name, rotation=0, ha="right", va="center")
    return Plot(
        figure, " ".join([*notes, "For display, the centres are clipped to the pixel range."])
    )


def figure_curve(options: ModelsView, pictures: dict[str, Path]) -> Plot:
    """Why the pixel curve helps.

    The pixel curve (left) is applied to each pixel before the kernel. An attack pushes an image
    towards the centre of a rival label. Without the curve, faint changes to many pixels add up. The
    curve is flat at black and at white, so a faint change to such a pixel does almost nothing. The
    attack must then spend its radius on fewer pixels, and gains less.
    """
    ((name, row),) = options.rows.items()
    arrays, header = read_arrays(pictures[name])
    figure, ((graph, clean, *changed),) = new_figure(1, 4, height=1.75)
    graph.plot([0, 1], [0, 1], "--", color="0.5", linewidth=0.8)
    graph.plot(np.linspace(0, 1, len(arrays["curve"])), arrays["curve"])
    graph.set(title="The curve", xlabel="Pixel", ylabel="Curved pixel", aspect="equal")
    draw_image(clean, arrays["images"][0])
    clean.set_title("A test image")
    changes, titles = arrays["changes"].mean(1), ("without the curve", "with the curve")
    largest = np.abs(changes).max()
    for panel, change, gain, title in zip(changed, changes, arrays["gains"], titles, strict=True):
        colours = panel.imshow(change, cmap="RdBu_r", vmin=-largest, vmax=largest)
        panel.set(title=f"Worst change\n{title}", xlabel=f"Gains {gain:.1f}", xticks=[], yticks=[])
        panel.spines[:].set_visible(True)
    figure.colorbar(colours, ax=changed, shrink=0.7, label="Change to a pixel")
    threat = threat_name(header["settings"]["norm"], header["settings"]["eps"])
    note = (
        f"{row.dataset_label}, {threat}. Both changes aim from the image's own centre in "
        f"“{row.label}” to the nearest rival. The gain is the fall in the rival's squared "
        "distance, less the fall in the own centre's. The dashed line leaves pixels as they are."
    )
    return Plot(figure, note)


def nearest_centres(options: ModelsView, attacks: Attacks, verdicts: dict[str, Path]) -> Table:
    """The limit of a narrow kernel.

    As its bandwidth shrinks, an RBF classifier comes to give each image the label of its nearest
    centre. That limit is a nearest-prototype classifier. The table shows how close our certified
    models are to it.
    """
    rows = []
    for result in read_results(options, attacks, every_radius=True):
        limit, header = read_frame(verdicts[f"{result.dataset}/{result.model}"])
        if result.norm != header["settings"]["norm"]:
            continue
        own = accuracy_row(replace(result, runs=result.runs[:1]))
        proven = limit["correct"] & (limit["certified"] > result.eps)
        rows.append(
            names(result)
            | {
                "norm": result.norm,
                "eps": result.eps,
                "n": len(limit),
                "narrower": header["narrower"],
            }
            | {key: own[f"all_{key}"] for key in ("natural", "certified")}
            | accuracy("agreement", [limit["agrees"]])
            | accuracy("limit_natural", [limit["correct"]])
            | accuracy("limit_certified", [proven])
        )
    titles = {
        "natural": "Natural",
        "limit_natural": "Limit, natural",
        "certified": "Certified",
        "limit_certified": "Limit, certified",
        "agreement": "Same label",
    }
    columns = [percent(title, key, interval=False) for key, title in titles.items()]
    note = (
        "Figures are in percent of the test images, for the first seed. The limit has the same "
        "centres, equal weights and a smaller bandwidth, and was not trained again."
    )
    sizes = (
        THREAT,
        number("Test images", "n", ","),
        number("Times narrower", "narrower", "d"),
    )
    return Table(rows, [*NAMES, *sizes, *columns], note)


def summary(measured: Measured, claims: list[Claim]) -> Iterator[Line]:
    curved = any(row.get("group") == "curved" for row in measured.tables.get("robust_kernels", []))
    if claims:
        yield Line("limits", 4, _NOT_BLIND + _CURVE_NOT_BLIND * curved)
    if limits := measured.tables.get("nearest_centres"):
        least = min(limits, key=lambda row: row["agreement"])
        text = (
            "Our certified models act almost as nearest-prototype classifiers. Each gives at least "
            if least["agreement"] > _ALMOST
            else "Each of our certified models gives at least "
        )
        text += "{}% of the test images the label of their nearest centre."
        yield Line("C", 6, sentence(text, link(least, "agreement")), "nearest_centres")
