import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from advsimple.reporting.figures.gaussian_regions import plot_gaussian_regions
from advsimple.reporting.figures.isotropic_curves import plot_fixed_difference, plot_fixed_sar
from advsimple.reporting.figures.toy_regions import plot_toy_regions
from advsimple.theory import toy_region
from advsimple.theory.curves import figure_curves


def curves(figure, **values):
    return pd.concat(map(pd.DataFrame, figure_curves(figure, values)))


def test_each_p_gets_a_panel_with_its_region():
    noises = [0, 0.1, 0.3, 0.5]
    figure = plot_toy_regions(curves("2_3_1", p=noises))
    for axes, p in zip(figure.axes, noises, strict=True):
        assert axes.patches[0].get_xy()[:6] == pytest.approx(toy_region(p))


@pytest.mark.parametrize(
    ("plot", "figure", "values"),
    [
        (plot_fixed_sar, "3_2_1", {"sar": 2}),
        (plot_fixed_difference, "3_2_2", {"snr_minus_sar": 2}),
    ],
)
def test_right_panel_reaches_errors_that_would_underflow(plot, figure, values):
    _, right = plot(curves(figure, snr=[50], **values)).axes
    points = right.lines[0].get_xydata()
    assert np.isfinite(points).all()
    assert points[0, 0] == pytest.approx(norm.logsf(50) / np.log(10))


def test_each_eigenvector_gets_a_panel_with_a_region_per_scale():
    measured = curves("3_3_1", scales=[0.1, 1], eps=0.5, dimension=4, condition=10, tilt=0.2)
    assert [len(axes.patches) for axes in plot_gaussian_regions(measured).axes] == [2, 2, 2]
