import mpmath
import pytest

from advsimple.errors import InputError
from advsimple.theory.curves import figure_curves


@pytest.mark.parametrize("snr", [3, 50])
def test_isotropic_log_odds_are_exact_in_both_tails(snr):
    (curve,) = figure_curves("3_2_2", {"snr": [snr], "snr_minus_sar": 2})

    def log_odds(margin):
        return float(mpmath.log(mpmath.ncdf(-margin) / mpmath.ncdf(margin)))

    margins = {"natural_log_odds": (snr, -snr), "robust_log_odds": (2, 2 - 2 * snr)}
    for column, ends in margins.items():
        assert curve[column][[0, -1]] == pytest.approx([log_odds(end) for end in ends], rel=1e-12)


def test_a_negative_radius_is_refused():
    with pytest.raises(InputError, match="at least snr_minus_sar"):
        figure_curves("3_2_2", {"snr": [1, 5], "snr_minus_sar": 2})


def test_an_unknown_figure_is_named_with_the_nearest():
    with pytest.raises(InputError, match="Did you mean '3_3_1'"):
        figure_curves("3_31", {})
