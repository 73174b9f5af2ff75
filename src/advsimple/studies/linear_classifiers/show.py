"""The perceptron, logistic regression and SVMs on data in the plane."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from advsimple.reporting.style import COLOURS, Plot, legend_below, panels
from advsimple.storage.arrays import read_arrays


def figure_linear_classifiers(plane: Path) -> Plot:
    """Linear classifiers, soft margins and kernels.

    Each point has two coordinates and a label y. A classifier has a score f, and gives each shaded
    region one label. Top: three ways to separate the points. Middle: one outlier turns a hard
    margin, but not a soft one, whose penalty for a point inside the margin is C. Bottom: in the XOR
    pattern, opposite corners share a label, so only a kernel separates the points. Support vectors
    are the points that determine an SVM.
    """
    arrays, header = read_arrays(plane)
    note = f"{len(arrays['points_0'])} random points in the plane."
    return Plot(plot_linear_classifiers(arrays, header["titles"]), note)


def plot_linear_classifiers(arrays: dict[str, np.ndarray], titles: list[str]) -> Figure:
    """Panel i has `points_i` and `labels_i`; if fitted, `scores_i`; if an SVM, `support_i`."""
    figure, axes = panels(len(titles), columns=3, row_height=2.2, sharex=True, sharey=True)
    grid = arrays["grid"]
    for index, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        points, labels = arrays[f"points_{index}"], arrays[f"labels_{index}"]
        for sign, marker, colour in ((1, "o", COLOURS[0]), (-1, "s", COLOURS[1])):
            panel.plot(
                *points[labels == sign].T, marker, color=colour, ms=3, label=f"y = {sign:+d}"
            )
        if (scores := arrays.get(f"scores_{index}")) is not None:
            panel.contourf(grid, grid, scores, [-1e30, 0, 1e30], colors=COLOURS[1::-1], alpha=0.08)
            panel.contour(grid, grid, scores, [0], colors="k", linewidths=1.1)
            panel.plot([], [], "k-", label="f = 0")
        if (support := arrays.get(f"support_{index}")) is not None:
            panel.contour(grid, grid, scores, [-1, 1], colors="k", linewidths=0.6, linestyles="--")
            panel.plot([], [], "k--", linewidth=0.6, label="Margin, f = ±1")
            panel.plot(
                *points[support].T, "ko", fillstyle="none", ms=7, mew=0.6, label="Support vector"
            )
        panel.set(xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
        panel.set_title(title, fontsize=7.5)
        panel.label_outer()
    legend_below(figure, columns=5)
    return figure
