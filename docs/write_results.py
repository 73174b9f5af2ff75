"""Fill the marked tables of README.md and results.md from figures/reference/.

uv run python docs/write_results.py
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from advsimple.reporting.table import read_csv
from advsimple.reporting.verdicts import interval

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "figures/reference"
PAGES = (ROOT / "README.md", ROOT / "docs/results.md")
DATASETS = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
KERNELS = {"certified_centres": "Classical", "curved_centres": "With the pixel curve"}
NETWORKS = {"mlp": "fully connected", "cnn": "convolutional", "natural_nn": "of Table 4.2"}
SOURCES = "rbf", "tuned_rbf", "ntk", "untrained_features", "cnn_features"
_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: Path) -> str:
    """A block is named after a function here, or after a reference table to copy whole."""

    def fill(block: re.Match[str]) -> str:
        opening, name, closing = block.groups()
        copied = REFERENCE / f"{name}.md"
        return (
            opening
            + (EXTRACTS[name]() if name in EXTRACTS else copied.read_text("utf-8"))
            + closing
        )

    return _BLOCK.sub(fill, page.read_text("utf-8"))


def twelve_cells() -> str:
    cells = read("table_4_2").set_index(["model", "dataset"])
    columns = [(data, key) for data in DATASETS for key in ("natural", "robust")]

    def cell(model: str, data: str, key: str) -> str:
        row = cells.loc[model].loc[data]
        return f"{row[f'replicated_{key}']:.2f} ({row[f'thesis_{key}']:.2f})"

    return markdown(
        ["SVM", *(f"{DATASETS[data]}, {key}" for data, key in columns)],
        (
            [cells.loc[model].label.iloc[0], *(cell(model, *column) for column in columns)]
            for model in ("linear", "poly2", "rbf")
        ),
    )


def certified() -> str:
    models = read("robust_kernels")
    models["kernel"] = models.model.str.removesuffix("_2").map(KERNELS)
    tasks = models.groupby(["dataset", "eps", "kernel"], sort=False).all_certified.idxmax()
    keys = "all_natural", "all_certified", "all_trivial"
    rows = models.loc[tasks].sort_values("eps", kind="stable")
    return markdown(
        ["Task", "Kernel", "L2 radius", "Natural", "Certified", "Best constant"],
        (
            [label, row["kernel"], f"{row['eps']:g}", *(f"{row[key]:.1f}" for key in keys)]
            for label in dict.fromkeys(models.dataset_label)
            for row in rows[rows.dataset_label == label].to_dict("records")
        ),
        names=2,
    )


def shares() -> str:
    transfers = read_csv(REFERENCE / "transfer.csv")
    pairs = {(row["source"], row["dataset"], row["target"]): row for row in transfers}
    networks = [(data, f"{model}.seed1") for data in DATASETS for model in NETWORKS]

    def line(source: str) -> list[str]:
        rows = [pairs[source, *network] for network in networks]
        cells = (f"{row['share']:z.0f} {interval(row, 'share', 'z.0f')}" for row in rows)
        return [rows[0]["source_label"], *cells]

    titles = (f"{data}, {network}" for data in DATASETS.values() for network in NETWORKS.values())
    return markdown(["Attack made on", *titles], map(line, SOURCES))


def verdict_counts() -> str:
    counts = read("claims").verdict.value_counts()
    return markdown(["Checks", *counts.index], [[str(counts.sum()), *map(str, counts)]])


def disagreements() -> str:
    claims = read("claims").query("verdict in ('differs', 'refuted', 'inconclusive')").fillna("")
    return markdown(
        ["Claim", "Data", "Verdict", "Measured"],
        claims.replace(DATASETS)[["claim", "dataset", "verdict", "ours"]].to_numpy().tolist(),
        names=4,
    )


def overstated() -> str:
    rows = read("table_4_2").query("replicated_robust > robust_high + 0.5")
    return markdown(
        ["Model", "Under the thesis's attack", "Under the strongest"],
        (
            [
                f"{row.label}, {row.dataset_label}",
                f"{row.replicated_robust:.1f}",
                f"{row.robust:.1f}",
            ]
            for row in rows.itertuples()
        ),
    )


def read(table: str) -> pd.DataFrame:
    return pd.read_csv(REFERENCE / f"{table}.csv")


def markdown(titles: list[str], rows: Iterable[list[str]], names: int = 1) -> str:
    """The first `names` columns hold text, and the others hold numbers."""
    lines = [titles, ["---"] * names + ["---:"] * (len(titles) - names), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


EXTRACTS: dict[str, Callable[[], str]] = {
    extract.__name__: extract
    for extract in (twelve_cells, certified, shares, verdict_counts, disagreements, overstated)
}

if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path), encoding="utf-8")
