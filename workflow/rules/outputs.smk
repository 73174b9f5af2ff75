"""Every figure and table: its script, the measurements that it reads, and its settings."""

from dataclasses import dataclass, field


@dataclass
class Output:
    inputs: list
    settings: dict = field(default_factory=dict)
    # By default, the script that has the output's name.
    script: str = ""


def attack_files(dataset, model, seeds=SEEDS):
    return [
        f"{RESULTS}/attacks/{dataset}/{model}{seed_suffix(seed)}/{shard + 1}.parquet"
        for seed in seeds
        for shard in range(SHARDS)
    ]


def attack_rows(table):
    """Describe a table's rows. Each row's `files` of the inputs follow the last row's."""
    rows = [
        {
            "dataset": dataset,
            "dataset_label": entry["label"],
            "source": entry["source"],
            "model": model,
            "label": SETTINGS.entry(dataset, model)["label"],
            "method": SETTINGS.entry(dataset, model)["method"],
            "files": len(SEEDS) * SHARDS,
        }
        for dataset, entry in DATASETS.items()
        for model in SETTINGS.models(dataset, table)
    ]
    return Output(
        [path for row in rows for path in attack_files(row["dataset"], row["model"])],
        {"rows": rows},
    )


def theory_figure(number):
    return Output([f"{RESULTS}/theory/figure_{number}.parquet"])


FIGURE_OUTPUTS = {
    "figure_1_0_1": Output([f"{RESULTS}/photo.safetensors"]),
    "figure_1_0_2": Output(
        [f"{RESULTS}/darkened.safetensors"],
        {"dataset_label": DATASETS[SETTINGS.dataset_of("figure_1_0_2")]["label"]},
    ),
    **{f"figure_{n}": theory_figure(n) for n in ("2_3_1", "3_2_1", "3_2_2", "3_3_1")},
}
TABLE_OUTPUTS = {}
TARGETS = {
    **{name: [f"{FIGURES}/{name}.{kind}" for kind in ("pdf", "png")] for name in FIGURE_OUTPUTS},
    **{
        name: [f"{FIGURES}/{name}.{kind}" for kind in ("csv", "md", "tex")]
        for name in TABLE_OUTPUTS
    },
}


def output_job(name, output):
    return job(output.script or name, preset=PRESET, **output.settings)
