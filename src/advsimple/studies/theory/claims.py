"""Verdicts on the claims of Chapters 2 and 3, from the rows that `evidence.py` measures."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from advsimple.errors import InputError
from advsimple.reporting.verdicts import Claim, Line, Measured, Topic, Verdict, some_of
from advsimple.storage.frames import read_frame

_ROUNDING = 1e-9
_SOLVER = 1e-6  # linear programs and BFGS stop well within this
_RELATIONS = {"at most": operator.le, "at least": operator.ge}


@dataclass(frozen=True)
class Condition:
    """A bound that one quantity of the evidence must meet in every case."""

    quantity: str
    meaning: str
    relation: str
    bound: float


@dataclass(frozen=True)
class Check:
    claim: str
    dataset: str
    thesis: str
    conditions: tuple[Condition, ...]
    # One counterexample refutes a theorem. An observation only differs.
    otherwise: Verdict = Verdict.REFUTED
    remark: str = ""


_TOY, _FINITE = "two-bit toy data", "random finite problems"
_ISOTROPIC, _GENERAL = "isotropic Gaussians", "general Gaussians"
_DISCORDANT = "the share of pairs of random classifiers that the two errors rank in opposite order"
_PRINTED = "the twelve Gaussians of Figure 3.3.1"
_MISALIGNMENT = (
    "The least natural error is fixed, as in the figure. The thesis gives no measure of "
    "misalignment: ours is the distance between the two optimal classifiers in the plane of errors."
)

_TOY_DATA = Topic(
    "figure_2_3_1",
    "On toy data the most accurate classifier is the least robust, as the thesis proves",
    "A claim about the toy data fails its numerical check",
    problem="C",
    rank=1,
)
_ROUND = Topic(
    "figure_3_2_1",
    "On round Gaussians, a more accurate linear classifier is also more robust",
    "A claim about round Gaussians fails its numerical check",
    problem="C",
    rank=2,
)
_STRETCHED = Topic(
    "figure_3_3_1",
    "On stretched Gaussians, a linear classifier must trade accuracy for robustness",
    "A claim about stretched Gaussians fails its numerical check",
    problem="C",
    rank=3,
)
_TOPICS = {_TOY: _TOY_DATA, _FINITE: _TOY_DATA, _ISOTROPIC: _ROUND}

CHECKS = (
    Check(
        "Section 2.3: cost of the best natural error",
        _TOY,
        "Every classifier of least natural error has 100% robust error",
        (
            Condition(
                "toy_robust_error_of_most_accurate",
                "their least robust error",
                "at least",
                1 - _ROUNDING,
            ),
        ),
        remark="The printed |p| < 1 is read as 0 < p < 1: at p = 0, X2 alone makes no error.",
    ),
    Check(
        "Section 2.3: shape of the frontier",
        _TOY,
        "The errors are misaligned in the limit, along a straight frontier",
        (
            Condition(
                "toy_frontier_extent", "the frontier's extent in each error", "at least", _SOLVER
            ),
            Condition("toy_frontier_off_chord", "its distance from its chord", "at most", _SOLVER),
        ),
    ),
    Check(
        "Section 2.3: classifiers of X2 alone",
        _TOY,
        "Without X1 the errors are perfectly aligned",
        (Condition("toy_gap_without_x1", "the gap between their errors", "at most", _ROUNDING),),
    ),
    Check(
        "Theorem 2.4.1",
        _FINITE,
        "The frontier of a family that is closed under mixtures is convex",
        (
            Condition(
                "frontier_second_difference",
                "the frontier's least second difference",
                "at least",
                -_SOLVER,
            ),
        ),
    ),
    Check(
        "Lemma 2.4.2",
        _FINITE,
        "A mixture's robust error is at most the weighted mean of its parts'",
        (Condition("mixture_excess", "the excess over that mean", "at most", _ROUNDING),),
    ),
    Check(
        "Equations 3.1.2, 3.1.3, A.1.2 and A.1.3",
        _GENERAL,
        "Closed forms for both errors, with and without a bias",
        (
            Condition(
                "sampling_deviation",
                "the deviation of attacked samples, in standard errors",
                "at most",
                4.5,
            ),
        ),
    ),
    Check(
        "Theorem 3.2.1",
        _ISOTROPIC,
        "The errors are strongly aligned",
        (Condition("discordant_isotropic", _DISCORDANT, "at most", 0),),
        remark="Its section assumes isotropic covariance. The statement leaves that out, a slip "
        "of wording: section 3.3 shows that it is needed.",
    ),
    Check(
        "Section 3.2: SNR = 1 and SAR = 2",
        _ISOTROPIC,
        "The errors are misaligned in the limit",
        (
            Condition(
                "frontier_size_with_constant", "the number of efficient points", "at least", 2
            ),
        ),
        remark="The family here includes a constant classifier, as the thesis's argument needs.",
    ),
    Check(
        "Theorem 3.3.1",
        _GENERAL,
        "The classifiers w(lambda) trace the frontier, monotonically in both errors",
        (
            Condition(
                "advantage_over_frontier",
                "any random classifier's lead in both errors",
                "at most",
                _ROUNDING,
            ),
            Condition(
                "frontier_end_mismatch",
                "the gap from its ends to the optima that a search finds",
                "at most",
                _SOLVER,
            ),
            Condition("frontier_step", "its least step in the stated direction", "at least", 0),
        ),
    ),
    Check(
        "Corollary 3.3.2",
        _GENERAL,
        "In general position the errors are misaligned in the limit",
        (
            Condition(
                "searched_tradeoff",
                "the error that each searched optimum gives up to the other",
                "at least",
                _ROUNDING,
            ),
            Condition("discordant_general", _DISCORDANT, "at least", _ROUNDING),
        ),
    ),
    Check(
        "Corollary 3.3.3",
        _GENERAL,
        "The optimal robust classifier and a shifted mean are in equilibrium over all classifiers",
        (
            Condition(
                "equilibrium_overshoot", "the shift's length beyond eps", "at most", _ROUNDING
            ),
            Condition(
                "equilibrium_gap",
                "the gap from robust error to the shifted data's integrated Bayes error",
                "at most",
                1e-4,
            ),
        ),
    ),
    Check(
        "Section 3.3: size of the covariance",
        _PRINTED,
        "A large covariance aligns the errors, and a small one misaligns them",
        (
            Condition(
                "misalignment_growth",
                "the rise in misalignment from one covariance to the next larger",
                "at most",
                _SOLVER,
            ),
        ),
        otherwise=Verdict.DIFFERS,
        remark=_MISALIGNMENT,
    ),
    Check(
        "Section 3.3: the worst misalignment",
        _PRINTED,
        "Misalignment is worst for a small covariance and a mean near the maximal eigenvector",
        (
            Condition(
                "misalignment_lead",
                "that setting's lead in misalignment over each other one",
                "at least",
                -_SOLVER,
            ),
        ),
        otherwise=Verdict.DIFFERS,
        remark=_MISALIGNMENT,
    ),
)


def theory_claims(measured: Measured) -> list[Claim]:
    evidence, _ = read_frame(measured.files["theory"])
    return [_judge(check, evidence) for check in CHECKS]


def _judge(check: Check, evidence: pd.DataFrame) -> Claim:
    rules, results, failures = [], [], []
    for condition in check.conditions:
        values = evidence[evidence["quantity"] == condition.quantity].set_index("case")["value"]
        if values.empty or values.isna().any():
            raise InputError(f"The evidence for {check.claim!r} lacks {condition.quantity}.")
        holds = _RELATIONS[condition.relation](values, condition.bound)
        worst = str(values.idxmax() if condition.relation == "at most" else values.idxmin())
        rules.append(f"{condition.meaning} is {condition.relation} {condition.bound:.10g}")
        results.append(
            f"{condition.meaning} is {values[worst]:.3g} in the worst of {len(values)} cases"
        )
        if not holds.all():
            failures.append(f"Fails in {(~holds).sum()} of {len(holds)} cases; worst: {worst}.")
    ours = "; ".join(results)
    return Claim(
        claim=check.claim,
        dataset=check.dataset,
        thesis=check.thesis,
        ours=ours[0].upper() + ours[1:],
        verdict=check.otherwise if failures else Verdict.REPRODUCED,
        rule=f"Reproduced if in every case {', and '.join(rules)}; otherwise {check.otherwise}.",
        reason=" ".join([*failures, check.remark]).strip(),
        topic=_TOPICS.get(check.dataset, _STRETCHED),
    )


def summary(measured: Measured, claims: list[Claim]) -> Iterator[Line]:
    own = [claim for claim in claims if claim.topic in (_TOY_DATA, _ROUND, _STRETCHED)]
    if held := sum(claim.verdict == Verdict.REPRODUCED for claim in own):
        text = (
            f"They include {some_of(held, len(own))} checks of the thesis's theory, which shows "
            "that the most accurate classifier can be the easiest to fool."
        )
        yield Line("held", 1, text)
