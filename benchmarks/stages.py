"""Print a finished run's CPU time and peak memory by stage (on Linux).

uv run python benchmarks/stages.py results/full
"""

import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd

# By the start of a job's title. The first match counts.
_STAGES = {
    "Data": ("download", "prepare"),
    "Training": ("train/",),
    "Attacks and certificates": ("attack/",),
    "The thesis's attack": ("replicate/",),
    "Retraining (Table 5.1)": ("retrain/",),
    "Margins": ("measure_margin",),
    "Other measurements": ("measure", "attack_", "darken", "compare", "transfer", "sweep/"),
    "Figures, tables and report": ("reporting/",),
}


def main(results: Path) -> None:
    jobs: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for file in (results / "benchmarks").rglob("*.tsv"):
        title = file.relative_to(results / "benchmarks").as_posix()
        stage = next(stage for stage, starts in _STAGES.items() if title.startswith(starts))
        jobs[stage].append(pd.read_csv(file, sep="\t"))
    print("| Stage | Jobs | CPU minutes | Peak memory (GB) |\n|---|---:|---:|---:|")
    for stage in filter(jobs.get, _STAGES):
        rows = pd.concat(jobs[stage])
        minutes, gigabytes = rows["cpu_time"].sum() / 60, rows["max_rss"].max() / 1000
        print(f"| {stage} | {len(rows)} | {minutes:.1f} | {gigabytes:.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
