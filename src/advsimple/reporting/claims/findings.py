"""Verdicts on the findings of Chapter 4, for each data set."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from advsimple.reporting.claims.cells import with_interval
from advsimple.reporting.claims.measured import Measured, Rows
from advsimple.reporting.claims.setting import data_obstacles, radius_obstacles
from advsimple.reporting.claims.verdict import Claim, Finding, Verdict
from advsimple.reporting.proportionality import Margins, proportionality
from advsimple.reporting.proportions import wilson
from advsimple.reporting.tables.table import Row

# With no exception among this many images, fewer than 1% are exceptions, at 95% confidence.
_FEWEST_IMAGES = math.ceil(math.log(0.05) / math.log(0.99))
# It allows for taking the best of up to fifty models.
_WIDE = 0.999
_TRIVIAL_POINTS, _LOOSE_RATIO, _CORRELATION = 2, 0.9, 0.99
_KERNELS = ("linear", "poly2", "rbf", "rbf_rff", "laplace_rff")
_UNDECIDED = "The intervals allow either answer."

ALIKE = Finding(
    "Section 4.3: kernels and networks are alike",
    "Naturally trained kernel classifiers are “vulnerable to adversarial examples in similar ways "
    "to naturally trained neural networks”",
    "under Table 4.2's attack, each kernel's robust accuracy is nearer to the natural network's "
    "than either is to the trivial 50%, throughout their 95% intervals",
)
BOUND = Finding(
    "Theorem 4.4.4",
    "Data margin is at least the inverse of delta at the geometric margin",
    f"the attack finds no error inside the bound, on at least {_FEWEST_IMAGES} images",
    Verdict.REFUTED,
)
LOOSE = Finding(
    "Section 4.5: the bound is not tight",
    "RBF classifiers are more robust than Theorem 4.4.4 shows",
    f"the bound is below {_LOOSE_RATIO} of the data margin for most images, at 95% confidence and "
    f"on at least {_FEWEST_IMAGES}",
)
LINEAR = Finding(
    "Section 4.5: the margins are proportional",
    "“Data-margin is close to a perfect linear function of geometric-margin”",
    f"with no pixel box, their correlation's 95% interval lies above {_CORRELATION}, on at least "
    f"{_FEWEST_IMAGES} images",
)
LOSSES = Finding(
    "Section 4.7: the losses of section 4.6",
    "“Regardless of the loss we use, we were unable in our experiments to do better than trivial "
    "adversarial accuracy”",
    rule="Differs if a model trained on them has a 99.9% interval, under attack, above the best "
    f"constant. Reproduced if each 95% interval ends within {_TRIVIAL_POINTS} points of it.",
)
TRIVIAL = Finding(
    "Chapter 4: no more than trivial robustness",
    "Evidence “suggests classical kernel classifiers are fundamentally unable to achieve anything "
    "more than trivial robust accuracy”",
    otherwise=Verdict.REFUTED,
    rule="Refuted if a kernel model's certified accuracy has a 99.9% interval above the "
    "best constant. No experiment can confirm it.",
)
CONJECTURE = Finding(
    "Section 4.7: the conjecture",
    "“We conjecture that perhaps classical kernel methods are fundamentally unable to achieve high "
    "robust accuracy”",
    rule="No experiment can confirm it, and none can refute it without a threshold.",
)


def kernel_claims(measured: Measured) -> Iterator[Claim]:
    for margins in measured.margins:
        dataset, entry = margins.dataset, measured.view.datasets[margins.dataset]
        other_data = data_obstacles(entry)
        obstacles = other_data + radius_obstacles(entry)
        robust = measured.rows("robust_kernels", dataset)
        yield alike(dataset, measured.rows("table_4_2", dataset), obstacles)
        yield from margin_claims(margins, other_data)
        yield losses(dataset, robust, obstacles)
        yield from impossibility_claims(dataset, robust, obstacles)


def alike(dataset: str, table_4_2: Rows, obstacles: Sequence[str]) -> Claim:
    key = "replicated_robust"
    rows = {row["model"]: row for row in table_4_2 if np.isfinite(row.get(key, np.nan))}
    kernels, network = [rows[name] for name in _KERNELS if name in rows], rows.get("natural_nn")
    if not kernels or not network:
        return ALIKE.untested(dataset)

    def reach(first: str, second: str) -> float:
        """Add a pair's gap to its higher accuracy, with each at that end of its interval."""
        pairs = [pair for row in kernels for pair in ((row, network), (network, row))]
        return max(2 * one[f"{key}_{first}"] - other[f"{key}_{second}"] for one, other in pairs)

    holds, fails = reach("high", "low") < 50, reach("low", "high") >= 50
    doubts = [] if holds or fails else [_UNDECIDED]
    if len(kernels) < len(_KERNELS) and not fails:
        doubts.append(f"Only {len(kernels)} of the thesis's {len(_KERNELS)} kernels were measured.")
    ours = ", ".join(f"{row['model']} {row[key]:.1f}" for row in [*kernels, network])
    distances = (f"{row['model']} {row['median_distance']:.2f}" for row in [*kernels, network])
    ours = f"Robust accuracy: {ours}. Median distance to an error: {', '.join(distances)}"
    return ALIKE.judge(dataset, holds, ours, obstacles, doubts, network["stand_in"])


def margin_claims(margins: Margins, obstacles: Sequence[str]) -> Iterator[Claim]:
    """The theorem holds for any RBF model on any data; section 4.5 is about the thesis's two."""
    frame = margins.frame[np.isfinite(margins.frame["data_free"])]
    found, bound, count = frame["data_free"].abs(), frame["theorem_4_4_4"], len(frame)
    few = [f"Only {count} images have a data margin."] * (count < _FEWEST_IMAGES)
    beaten = int((found + margins.header["bisection_error"] < bound).sum())
    ours = f"{beaten} violations in {count:,} images"
    yield BOUND.judge(margins.dataset, not beaten, ours, doubts=[] if beaten else few)

    if (model := margins.header["settings"]["model"]) != "rbf":
        obstacles = [*obstacles, f"Another model: {model}."]
    low, high = wilson(100 * (bound < _LOOSE_RATIO * found).mean(), count) if count else (0, 100)
    ours = f"Median ratio {(bound / found).median():.2f}"
    doubts = few or [_UNDECIDED] * (low <= 50 <= high)
    yield LOOSE.judge(margins.dataset, low > 50, ours, obstacles, doubts)

    _, correlation = proportionality(frame["geometric"], frame["data_free"])
    low, high = _fisher(correlation, count)
    ours = f"Correlation {correlation:.4f} [{low:.4f}, {high:.4f}]"
    doubts = few or [_UNDECIDED] * (low <= _CORRELATION <= high)
    yield LINEAR.judge(margins.dataset, low > _CORRELATION, ours, obstacles, doubts)


def losses(dataset: str, robust_kernels: Rows, obstacles: Sequence[str]) -> Claim:
    rows = [row for row in robust_kernels if row["group"] == "section_4_6"]
    if not rows:
        return LOSSES.untested(dataset)
    best = max(rows, key=lambda row: _lead(row, "robust"))
    beaten = _lead(best, "robust") > 0
    trivial = all(row["robust_high"] <= row["trivial"] + _TRIVIAL_POINTS for row in rows)
    ours = (
        f"The best of {len(rows)}, {best['model']}: {with_interval(best, 'robust')} under attack "
        f"on {best['n']:,} images; constant {best['trivial']:.2f}"
    )
    doubts = [] if beaten or trivial else [_UNDECIDED]
    return LOSSES.judge(dataset, not beaten, ours, obstacles, doubts)


def impossibility_claims(
    dataset: str, robust_kernels: Rows, obstacles: Sequence[str]
) -> list[Claim]:
    kernels = [row for row in robust_kernels if row["group"] not in ("network", "constant")]
    rows = [row for row in kernels if np.isfinite(row.get("all_certified", np.nan))]
    if not rows:
        return [TRIVIAL.untested(dataset), CONJECTURE.untested(dataset)]
    best = max(rows, key=lambda row: _lead(row, "certified", "all_"))
    ours = (
        f"{best['model']}: {with_interval(best, 'all_certified')} certified on "
        f"{best['all_n']:,} images; constant {best['all_trivial']:.2f}"
    )
    beaten = _lead(best, "certified", "all_") > 0
    doubts = [] if beaten else ["Finding no such model does not show that none exists."]
    undefined = ["The thesis does not say what is high."]
    return [
        TRIVIAL.judge(dataset, False, ours, obstacles, doubts),
        CONJECTURE.judge(dataset, False, ours, obstacles, undefined),
    ]


def _lead(row: Row, key: str, prefix: str = "") -> float:
    """Return how far the wide interval lies above the best constant."""
    return wilson(row[prefix + key], row[f"{prefix}n"], _WIDE)[0] - row[f"{prefix}trivial"]


def _fisher(correlation: float, count: int) -> tuple[float, float]:
    """Return Fisher's 95% interval, by the addition formula for tanh."""
    if count < 4 or math.isnan(correlation):
        return -1, 1
    half = math.tanh(NormalDist().inv_cdf(0.975) / math.sqrt(count - 3))
    low, high = ((correlation + step) / (1 + correlation * step) for step in (-half, half))
    return low, high
