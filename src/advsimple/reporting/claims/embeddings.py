"""Verdicts on the findings of section 5.1."""

from collections.abc import Iterator

from advsimple.reporting.claims.cells import retraining_obstacles, with_interval
from advsimple.reporting.claims.measured import Measured
from advsimple.reporting.claims.verdict import Claim, Finding

NATURAL_EMBEDDING = Finding(
    "Section 5.1: natural embeddings",
    "Retraining a natural network's last layer gives no robust accuracy above chance",
    "the 95% interval of each natural base's peak reaches down to the best constant and stays "
    "below twice chance, after a retraining that converged",
)
ROBUST_EMBEDDING = Finding(
    "Section 5.1: robust embeddings",
    "A fresh last layer on a robust embedding is robust",
    "the chosen checkpoint's 95% interval, under the strongest attack, lies above twice chance",
)


def embedding_claims(measured: Measured) -> Iterator[Claim]:
    table_5_1, dataset = measured.tables["table_5_1"], measured.view.retrained
    entry = measured.view.datasets[dataset]
    rows = [row for row in table_5_1 if row["base"] == "natural"]
    natural = max(rows, key=lambda row: row["robust_peak"])
    robust = next(row for row in table_5_1 if row["base"] == "robust" and row["reinitialised"])
    obstacles, chance = retraining_obstacles(natural, entry), natural["chance"]
    # On a sample, a constant classifier can be right more often than chance.
    holds = natural["robust_peak_low"] <= natural["peak_trivial"]
    loss = min(row["loss"] for row in rows)
    ours = (
        f"Peak {with_interval(natural, 'robust_peak')}; chance {chance:.3g}. Least loss "
        f"{loss:.2f}; the constant's {natural['constant_loss']:.2f}"
    )
    doubts = ["The retraining did not converge."] * (not all(row["converged"] for row in rows))
    doubts += ["Too few images."] * (natural["robust_peak_high"] >= 2 * chance)
    yield NATURAL_EMBEDDING.judge(
        dataset, holds, ours, obstacles, doubts * holds, natural["stand_in"]
    )
    ours = f"{with_interval(robust, 'chosen_robust')}; chance {chance:.3g}"
    doubts = ["Too few images."] * (
        robust["chosen_robust_low"] <= 2 * chance < robust["chosen_robust_high"]
    )
    yield ROBUST_EMBEDDING.judge(
        dataset,
        robust["chosen_robust_low"] > 2 * chance,
        ours,
        obstacles,
        doubts,
        robust["stand_in"],
    )
