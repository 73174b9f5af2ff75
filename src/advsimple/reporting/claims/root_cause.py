"""The verdict on the conjecture that kernels and networks are fragile for one reason."""

from collections.abc import Iterator

from advsimple.reporting.claims.measured import Measured, Rows
from advsimple.reporting.claims.setting import data_obstacles, radius_obstacles
from advsimple.reporting.claims.verdict import Claim, Finding
from advsimple.reporting.tables.table import Row

ROOT_CAUSE = Finding(
    "Chapter 4: the same root cause",
    "“We conjecture that the non-robustness of naturally trained neural networks may have the same "
    "root cause as the non-robustness of naturally trained kernel methods”",
    rule="An attack transfers if it lowers the other model's accuracy by more than noise does, "
    "throughout the 95% interval. That shows shared weak directions. It cannot show a cause, and "
    "one cause could give different directions, so neither outcome decides the conjecture.",
)
_MEANING = {
    2: "Attacks transfer both ways, which fits the conjecture but does not prove it.",
    1: "Attacks transfer one way only, which is weak evidence for it.",
    0: "No transfer is seen either way, which gives it no support but does not refute it.",
}


def root_cause_claims(measured: Measured) -> Iterator[Claim]:
    rows = measured.tables.get("transfer", [])
    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        entry, (both_ways, control) = measured.view.datasets[dataset], crossings(rows, dataset)
        if len(both_ways) < 2:
            yield ROOT_CAUSE.untested(dataset)
            continue
        ours = "; ".join(
            f"{row['source']} to {row['target']} {row['fall']:.1f} "
            f"[{row['fall_low']:.1f}, {row['fall_high']:.1f}], cosine {row['cosine']:.2f}"
            for row in both_ways + control
        )
        meaning = _MEANING[sum(map(transfers, both_ways))]
        obstacles = data_obstacles(entry) + radius_obstacles(entry)
        yield ROOT_CAUSE.judge(
            dataset, False, f"Points lost beyond noise: {ours}", obstacles, [meaning]
        )


def crossings(rows: Rows, dataset: str) -> tuple[Rows, Rows]:
    """Return the rows between the RBF SVM and the natural network, and that of its second seed."""
    own = [row for row in rows if row["dataset"] == dataset]
    both_ways = [row for row in own if {row["source"], row["target"]} == {"rbf", "natural_nn"}]
    seeds = (row for row in own if row["source"].startswith("natural_nn.seed"))
    return both_ways, [row for row in seeds if row["target"] == "natural_nn"]


def transfers(row: Row) -> bool:
    return row["fall_low"] > 0
