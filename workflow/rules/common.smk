# The checked settings, the paths of all files, and the command that every job runs.

import json
import os

from advsimple.errors import InputError
from advsimple.settings.fingerprint import code_hash, content_hash
from advsimple.settings.load import load_settings
from advsimple.settings.resolve import RETRAINING_ROWS

try:
    SETTINGS = load_settings(ROOT / "config", config)
except InputError as error:
    sys.exit(f"Config error: {error}")

CONFIG, DATASETS = SETTINGS.config, SETTINGS.datasets
PRESET, SEEDS, SHARDS = CONFIG["preset"], CONFIG["seeds"], CONFIG["shards"]
RESULTS, FIGURES = f"results/{PRESET}", f"figures/{PRESET}"
SCRIPTS = ROOT / "workflow" / "scripts"
COMMAND = 'python "$LAUNCH" {params.job:q} --inputs {input:q} --outputs {output:q} --log {log:q}'

# Where a job runs is no part of its result, so these travel outside its params.
SITE_KEYS = ("data_dir", "checkpoint_dir", "mirrors", "device", "memory_gb", "checkpoint_seconds")
os.environ.update(
    ADVSIMPLE_SITE=json.dumps({key: CONFIG[key] for key in SITE_KEYS}),
    LAUNCH=str(SCRIPTS / "launch.py"),
    PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
)
# glibc would hand each large tensor back to the system, and fault it in again at the next step.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**26))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


wildcard_constraints:
    dataset="|".join(DATASETS),
    model="|".join(name for name, entry in CONFIG["models"].items() if entry),
    seed=r"(\.seed\d+)?",
    row="|".join(RETRAINING_ROWS),
    shard=r"\d+",


def job(script, **settings):
    """Return the arguments that run a script. Snakemake reruns the job when they change."""
    code = code_hash(SCRIPTS / f"{script}.py", (SCRIPTS, ROOT / "src"))
    return [script, "--code", code[:16], "--settings", json.dumps(settings, sort_keys=True)]


def literal(value):
    """Hide `value` from Snakemake, which would read braces in a user's text as wildcards."""
    return lambda wildcards: value


def fingerprint(path):
    return content_hash(Path(path).expanduser()) if path else None


def seed_of(wildcards):
    return int(wildcards.seed.removeprefix(".seed") or SEEDS[0])


def seed_suffix(seed):
    return "" if seed == SEEDS[0] else f".seed{seed}"


def result(path):
    return f"{RESULTS}/{path}"


def data_file(dataset):
    return f"{RESULTS}/data/{dataset}.safetensors"


def model_file(dataset, model, suffix=""):
    return f"{RESULTS}/models/{dataset}/{model}{suffix}.safetensors"


def closing_words():
    words = f"Figures and tables are in {FIGURES}/; `all` adds report.html."
    if PRESET != "quick":
        return words
    return (
        f"{words} For official MNIST and CIFAR-10, add --config preset=laptop data_dir=DIR "
        "(under an hour on two cores), or preset=full (an hour or more)."
    )


include: "resources.smk"
include: "jobs.smk"
include: "outputs.smk"
include: "guards.smk"
