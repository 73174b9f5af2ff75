# The plan of this run, and what the rules ask of it.
import logging
import os
import re
import shutil

from snakemake.logging import logger

from advsimple.errors import InputError, unknown
from advsimple.pipeline.config.as_typed import as_typed
from advsimple.pipeline.config.load import load_settings
from advsimple.pipeline.plan.console import Console
from advsimple.pipeline.plan.dispatch import order_file, orders_folder, timed_inputs
from advsimple.pipeline.plan.plan import Plan
from advsimple.pipeline.plan.store import STORE
from advsimple.pipeline.plan.fork_server import start_server


def or_exit(function, *arguments):
    """A mistake in the config ends the run with one line."""
    try:
        return function(*arguments)
    except InputError as error:
        sys.exit(f"Config error: {error}")


GIVEN = or_exit(as_typed, config, workflow.configfiles, sys.argv)
PLAN = or_exit(lambda: Plan(load_settings(ROOT / "config", GIVEN)))
CONFIG, HOME = PLAN.chain.config, PLAN.chain.home

# As a module, we leave the console and unknown targets to the workflow that uses us.
IS_MAIN = Path(workflow.basedir).absolute() == ROOT
if IS_MAIN and not any(re.match(r"--verbose|--quiet|-[a-z]*q", word) for word in sys.argv):
    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(
            handler, logging.FileHandler
        ):
            handler.addFilter(Console(PLAN))

os.environ.update(
    ADVSIMPLE_JOB=str(ROOT / "workflow/scripts/job.py"),
    PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
)
# glibc would hand each large tensor back to the system, and fault it in again at the next step.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**26))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
COMMAND = 'python "$ADVSIMPLE_JOB" "$ADVSIMPLE_ORDERS"/{params.order:q} {log:q}'

ON_GPU = CONFIG.device != "cpu"
ENVIRONMENT = str(ROOT / "envs/cpu.yaml")
# The nodes of a cluster read this file again, and must inherit the submit host's answer.
HAS_DRIVER = (
    os.environ.setdefault("ADVSIMPLE_HAS_DRIVER", "yes" if shutil.which("nvidia-smi") else "no")
    == "yes"
)
NEEDS_CUDA = CONFIG.device == "cuda" or (ON_GPU and (CONFIG.gres or HAS_DRIVER))
TORCH_ENVIRONMENT = str(ROOT / "envs/cuda.yaml") if NEEDS_CUDA else ENVIRONMENT


def stored(file):
    return f"{STORE}/{{key}}/{file}"


def planned(wildcards):
    if wildcards.key not in PLAN.by_key:
        sys.exit(f"No job of this config has the key {wildcards.key}.")
    return PLAN.by_key[wildcards.key]


def reads(*names):
    """Name a rule's inputs, which the plan looks up by the job's key."""
    return {
        name: lambda wildcards, name=name: marked(planned(wildcards)).get(name, [])
        for name in (*names, "clock")
    }


def marked(job, as_links=False):
    if as_links or not job.stored:
        or_exit(PLAN.runnable, job)
    return {
        name: [str(path) if counts else ancient(str(path)) for path, counts in paths]
        for name, paths in timed_inputs(job, as_links).items()
    }


def request(kind, gpu=False):
    """Return what a kind of job asks of a cluster. Its memory doubles with each retry."""
    asked = getattr(CONFIG.resources, kind)
    first = asked.mem_mb or round(1000 * (CONFIG.memory_gb + 2))
    # Cluster plugins take either a count or a gres string.
    device = {"gres": CONFIG.gres} if CONFIG.gres else {"gpu": 1}
    return {
        "mem_mb": lambda wildcards, attempt: first * 2 ** (attempt - 1),
        "runtime": asked.runtime,
        **(device if gpu and ON_GPU else {}),
    }


def site_of(resources):
    """A profile may set `jobs_per_gpu` as a resource. The config's key comes first."""
    asked = {"jobs_per_gpu": resources.get("jobs_per_gpu", 1)}
    return CONFIG if "jobs_per_gpu" in GIVEN else CONFIG.model_copy(update=asked)


def reported(name):
    """Return a target's files, with the first marked for `snakemake --report`."""
    category = "Figures" if name.startswith("figure_") else "Tables and verdicts"
    first, *others = map(str, PLAN.files(name).values())
    return [report(first, "../report/caption.rst", category, labels={"Target": name}), *others]


def documented(wildcards):
    """Return the job behind a path under results/."""
    path = f"{HOME}/{wildcards.path}"
    if path not in PLAN.by_path:
        refuse_target(path, PLAN.by_path)
    return PLAN.by_path[path]


def refuse_target(target, choices):
    hint = unknown(target, choices).partition(" Valid:")[0]
    sys.exit(f"The target {hint} docs/configuration.md lists the targets.")


def closing_words():
    if {"redraw", "reference"} & set(sys.argv):
        return "Figures, tables and report.html are in figures/reference/."
    words = f"Figures and tables are in {PLAN.figures}/; `all` adds report.html."
    if CONFIG.preset != "quick":
        return words
    return (
        f"{words} For official MNIST and CIFAR-10, add --config preset=laptop data_dir=DIR "
        "(a quarter of an hour on two cores), or preset=full (two hours)."
    )
