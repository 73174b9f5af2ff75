# Every figure and table: its script, the measurements that it reads, and its settings.

from dataclasses import dataclass, field

import yaml

CAPTIONS = yaml.safe_load((ROOT / "workflow" / "report" / "captions.yaml").read_bytes())
RETRAINED = SETTINGS.dataset_of("table_5_1")


@dataclass
class Output:
    inputs: list
    settings: dict = field(default_factory=dict)
    # The part of the config that the report prints beside it.
    shown: dict = field(default_factory=dict)
    # By default, the script that has the output's name.
    script_name: str = ""
    # By default, the title and caption under the output's name.
    words: dict = field(default_factory=dict)


def sections(*keys):
    return {key: CONFIG[key] for key in keys}


def of_models(*tables, script_name="", thesis=()):
    """Describe an output that reads the attacks on the models of these tables."""
    pairs = dict.fromkeys((d, m) for d in DATASETS for t in tables for m in SETTINGS.models(d, t))
    rows = [
        {
            "dataset": dataset,
            "dataset_label": DATASETS[dataset]["label"],
            "model": model,
            "label": SETTINGS.entry(dataset, model)["label"],
            "group": SETTINGS.group(dataset, model),
        }
        for dataset, model in pairs
    ]
    attacks = [
        f"{RESULTS}/attacks/{dataset}/{model}{seed_suffix(seed)}/{shard + 1}.parquet"
        for dataset, model in pairs
        for seed in SEEDS
        for shard in range(SHARDS)
    ]
    shown = {
        f"{d}/{m}": SETTINGS.training(d, m, SEEDS[0]) | {"attack": SETTINGS.attack(d, m, SEEDS[0])}
        for d, m in pairs
    }
    settings = {"rows": rows, "seeds": len(SEEDS), "shards": SHARDS}
    return Output([*thesis, *attacks], settings, shown, script_name)


def of_margins(folder, section, script_name="", **settings):
    datasets = [
        {"dataset": name, "models": labels_of("margin_study", name)}
        | {key: entry.get(key) for key in ("label", "eps", "source", "positive")}
        for name, entry in DATASETS.items()
    ]
    inputs = [f"{RESULTS}/{folder}/{name}.parquet" for name in DATASETS]
    return Output(inputs, settings | {"datasets": datasets}, sections(section), script_name)


def of_retraining(thesis=()):
    runs = [
        f"{RESULTS}/retraining/{row}{seed_suffix(seed)}.parquet"
        for row in RETRAINING_ROWS
        for seed in SEEDS
    ]
    settings = {"seeds": len(SEEDS), "dataset_label": DATASETS[RETRAINED]["label"]}
    return Output([*thesis, *runs], settings, sections("table_5_1"))


def of_examples(dataset):
    label, words = DATASETS[dataset]["label"], CAPTIONS["figure_4_3_1"]
    return Output(
        [f"{RESULTS}/examples/{dataset}.safetensors"],
        {"dataset_label": label, "labels": list(labels_of("figure_4_3_1", dataset).values())},
        sections("figure_4_3_1"),
        "figure_4_3_1",
        words | {"title": f"{words['title']} ({label})"},
    )


def labels_of(section, dataset):
    return {m: SETTINGS.entry(dataset, m)["label"] for m in SETTINGS.chosen(section, dataset)}


def thesis_values(table):
    return [os.path.relpath(ROOT / "config" / "thesis" / f"{table}.csv")]


def claims_output():
    margins, tables = of_margins("margins", "figure_4_5_1"), ("table_4_2", "robust_kernels")
    published = [
        [dataset, model]
        for dataset in DATASETS
        for model in SETTINGS.models(dataset)
        if SETTINGS.entry(dataset, model)["method"] == "zoo"
    ]
    bases = {base: CONFIG["table_5_1"][base] for base in ("natural", "robust")}
    bases["random"] = bases["robust"]
    settings = {
        "retrained": RETRAINED,
        "published": published,
        "published_bases": [b for b, model in bases.items() if [RETRAINED, model] in published],
    }
    inputs = [f"{FIGURES}/{table}.csv" for table in (*tables, "table_5_1")]
    evidence = f"{RESULTS}/theory/claims.parquet"
    return Output([evidence, *inputs, *margins.inputs], margins.settings | settings)


def report_output(shown):
    """The report takes each figure's PNG and each table's JSON, which are their last files."""
    template = os.path.relpath(ROOT / "workflow" / "report" / "page.html")
    local = ("preset", "threads", "shards", "gres", "resources", *SITE_KEYS)
    settings = {
        "outputs": [
            {"name": name, "settings": output.shown} | words_of(name, output)
            for name, output in shown.items()
        ],
        "datasets": [entry["label"] for entry in DATASETS.values()],
        "needs_data_dir": any(entry["source"] in DOWNLOADED for entry in DATASETS.values()),
        "changes": {key: value for key, value in config.items() if key not in local},
    }
    files = [files_of(name)[-1] for name in shown]
    return Output([template, f"{FIGURES}/claims.csv", *files], settings)


def files_of(name):
    if name in ("claims", "report"):
        return [f"{FIGURES}/{name}.{'csv' if name == 'claims' else 'html'}"]
    if name.startswith("figure_"):
        return [f"{FIGURES}/{name}.{kind}" for kind in ("pdf", "png")]
    tables = [f"{FIGURES}/{name}.{kind}" for kind in ("csv", "md", "tex")]
    return [*tables, f"{RESULTS}/tables/{name}.json"]


def words_of(name, output):
    return output.words or CAPTIONS[name]


def reported(name):
    """Mark the file that `snakemake --report` shows."""
    category = "Figures" if name.startswith("figure_") else "Tables and verdicts"
    files = files_of(name)
    shown = next(path for path in files if path.endswith((".png", ".csv", ".html")))
    marked = report(shown, "../report/caption.rst", category, labels={"Target": name})
    return [marked if path == shown else path for path in files]


OUTPUTS = {
    "figure_1_0_1": Output([f"{RESULTS}/photo.safetensors"], shown=sections("photo")),
    "figure_1_0_2": Output(
        [f"{RESULTS}/darkened.safetensors"],
        {"dataset_label": DATASETS[SETTINGS.dataset_of("figure_1_0_2")]["label"]},
        sections("figure_1_0_2"),
    ),
    **{
        name: Output([f"{RESULTS}/theory/{name}.parquet"], shown=values)
        for name, values in CONFIG["theory"].items()
    },
    "table_4_1": Output([f"{RESULTS}/kernels/definitions.parquet"]),
    "table_4_2": of_models("table_4_2", thesis=thesis_values("table_4_2")),
    "svm_sweep": of_models("table_4_2", script_name="model_table"),
    "figure_4_3_1": of_examples(SETTINGS.first_dataset),
    **{f"figure_4_3_1_{name}": of_examples(name) for name in list(DATASETS)[1:]},
    "figure_4_4_1": Output([f"{RESULTS}/kernels/bounds.parquet"]),
    "figure_4_5_1": of_margins("margins", "figure_4_5_1", certificates=False),
    "figure_4_5_1_certificates": of_margins(
        "margins", "figure_4_5_1", "figure_4_5_1", certificates=True
    ),
    "figure_margin_study": of_margins("margin_study", "margin_study"),
    "margin_study": of_margins("margin_study", "margin_study"),
    "robust_kernels": of_models("robust_kernels", script_name="model_table"),
    "figure_accuracy_radius": of_models("robust_kernels"),
    "figure_frontier": of_models("table_4_2", "robust_kernels"),
    "collapse": of_models("robust_kernels", script_name="model_table"),
    "regularisation_path": of_models("robust_kernels", script_name="model_table"),
    "table_5_1": of_retraining(thesis_values("table_5_1")),
    "figure_retraining": of_retraining(),
    "figure_linear_classifiers": Output([f"{RESULTS}/plane.safetensors"]),
}
for name in ("figure_accuracy_radius", "figure_frontier"):
    if all(row["group"] == "constant" for row in OUTPUTS[name].settings["rows"]):
        del OUTPUTS[name]
OUTPUTS |= {"claims": claims_output(), "report": report_output(OUTPUTS)}
