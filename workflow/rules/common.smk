# The plan of this run, and what the rules ask of it. A job's title is its rule and its wildcards.
import functools
import os
import re
import shutil
import subprocess
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import InputError, unknown
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.config.files import read_given, refuse_repeated_flags
from advsimple.pipeline.plan.fork_client import start_server
from advsimple.pipeline.plan.job import JobKind
from advsimple.pipeline.plan.preflight import describe_preflight
from advsimple.studies import NAMES as STUDIES
from advsimple.studies import make_plan


def or_exit(function):
    """A mistake in the config ends the run with one line."""

    @functools.wraps(function)
    def checked(*arguments):
        try:
            return function(*arguments)
        except InputError as error:
            sys.exit(f"Config error: {error}")

    return checked


@or_exit
def plan_this_run():
    refuse_repeated_flags(sys.argv[1:])
    # A module gets its config from the workflow that uses it, and not from the command line.
    words = workflow.config_settings.config_args or ()
    typed = read_given(workflow.configfiles, words) if IS_MAIN else {}
    return make_plan(ROOT / "config", config | typed)


IS_MAIN = Path(workflow.basedir).absolute() == ROOT
PLAN = plan_this_run()
CONFIG = PLAN.settings.config
# Snakemake matches paths as text, with forward slashes on Windows too.
ALL = [path.as_posix() for target in PLAN.applicable for path in PLAN.files(target).values()]
KEYS = f"results/{PLAN.name}/keys.txt"
# The jobs that the targets need.
WANTED = {}
SCRIPT = ROOT / "workflow/scripts/job.py"
RUN_JOB = "python {params.job.script:q} {params.job.description:q} {log:q}"
print(f"Preset {CONFIG.preset}, name {PLAN.name}, seeds {list(CONFIG.seeds)}.", file=sys.stderr)

os.environ.update(PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
# glibc would hand each large tensor back to the system, and fault it in again at the next step.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**26))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# The nodes of a cluster read this file again, and inherit the submit host's answer.
DRIVER = os.environ.setdefault(
    "ADVSIMPLE_HAS_DRIVER", "yes" if shutil.which("nvidia-smi") else "no"
)
NEEDS_CUDA = CONFIG.device == "cuda" or (
    CONFIG.device == "auto" and (CONFIG.gres or DRIVER == "yes")
)
CPU_ENVIRONMENT = str(ROOT / "envs/cpu.yaml")
TORCH_ENVIRONMENT = str(ROOT / "envs/cuda.yaml") if NEEDS_CUDA else CPU_ENVIRONMENT


wildcard_constraints:
    name=re.escape(PLAN.name),
    dataset=r"[\w-]+",
    # Later seeds add to a model's or a row's name, and later radii to an attack's.
    model=r"[\w-]+(\.seed\d+)?",
    row=r"[\w-]+(\.seed\d+)?",
    radius=r"(\.eps[^/]+)?",


def planned(kind, wildcards):
    """Return the job of a `JobKind` with these wildcards, or of a figure's or table's name."""
    title = kind.title.format(**wildcards) if isinstance(kind, JobKind) else kind
    if title not in PLAN.jobs:
        refuse("The job", title, PLAN.jobs)
    return PLAN.job(title)


def relative(path):
    return Path(os.path.relpath(path)).as_posix()


def refuse(kind, name, choices):
    hint = unknown(name, choices).partition(" Valid:")[0]
    sys.exit(f"{kind} {hint} docs/running.md lists the targets.")


def outputs_of(kind):
    return {name: f"results/{{name}}/{path}" for name, path in kind.outputs.items()}


def log_of(kind):
    return f"results/{{name}}/logs/{kind.title}.log"


def inputs_of(kind, name=None):
    """Return an input function that lists the job's inputs of this name, or all of them."""

    @or_exit
    def paths(wildcards):
        needs = planned(kind, wildcards).needs
        return [need.path.as_posix() for key in needs if name in (None, key) for need in needs[key]]

    return paths


def settings_of(kind):
    """Return an input function that makes Snakemake rerun the job if its key has changed.

    The key is read from the result's own header, which travels with it, as Snakemake's records
    do not. An outdated result gets the job's new description as an input.
    """

    @or_exit
    def paths(wildcards):
        job = planned(kind, wildcards)
        PLAN.check_extras(job)
        WANTED[job] = None
        forced()  # Before any job is submitted, so that the nodes inherit the answer.
        # Asking for any target updates the whole folder. Snakemake would skip a job whose input
        # is both `ancient` and about to be made, so this is an input only when it is needed.
        is_target = names_of(job) & set(map(relative, workflow.dag_settings.targets))
        update = [KEYS] if (job.change or is_target) and PLAN.folder_needs_update else []
        return update + ([new_description(job.describe())] if job.change else [])

    return paths


def names_of(job):
    """Return its rule and its files. A workflow that uses ours may have renamed the rule."""
    return {
        getattr(rules, job.title.partition("/")[0]).rule.name,
        *map(relative, job.outputs.values()),
    }


def new_description(description):
    path = write_description(description)
    for output in filter(Path.exists, description.outputs.values()):
        if output.lstat().st_mtime > Path(path).stat().st_mtime:
            sys.exit(
                f"{output} is outdated, but its date is in the future. Touch it, and run again."
            )
    return path


@or_exit
def update_if_outdated(wildcards):
    return new_description(PLAN.describe_update()) if PLAN.folder_needs_update else []


def job(kind):
    """Return a params function that gives the job's `description` and, for its message, `why`."""

    def params(wildcards, resources):
        job = planned(kind, wildcards)
        # A profile may set this as a resource. The config's key comes first.
        shared = (
            {} if "jobs_per_gpu" in config else {"jobs_per_gpu": resources.get("jobs_per_gpu", 1)}
        )
        execution = Execution.gather(CONFIG, **shared)
        is_forced = bool(forced() & {"*", *names_of(job)})
        how = {"execution": execution, "forced": is_forced}
        path = write_description(job.describe().model_copy(update=how))
        why = "forced" if is_forced else job.reason()
        return SimpleNamespace(script=SCRIPT, description=path, why=why)

    return params


def update_job(wildcards, resources):
    return SimpleNamespace(script=SCRIPT, description=write_description(PLAN.describe_update()))


def preflight():
    """Stop before the first download if this machine cannot finish the run."""
    if check := describe_preflight(WANTED, Execution.gather(CONFIG), workflow.local_exec):
        command = sys.executable, SCRIPT, write_description(check), ".snakemake/log/preflight.log"
        if subprocess.run(command).returncode:
            sys.exit(1)


def drop_needless_rate_limit():
    """Turn off Snakemake's default limit of 100 job starts a second, which no local run reaches.

    With a limit, each finished job leaves a timer that reruns the scheduler every second until the
    run ends. Those timers took a tenth of the preset quick's CPU time, and no option stops them.
    """
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if workflow.local_exec and limit and limit.max_jobs >= 100 * limit.timespan:
        workflow.scheduler.job_rate_limiter = None


def write_description(description):
    path = Path(descriptions().name, f"{description.title}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(description.model_dump_json(), encoding="utf-8")
    return relative(path)


@functools.cache
def forced():
    """Return the rules and files that --force and its relatives name, on the submit host."""
    asked = workflow.dag_settings
    names = (
        ["*"]
        if asked.forceall
        else [*asked.forcerun, *(asked.targets if asked.forcetargets else ())]
    )
    text = os.environ.setdefault("ADVSIMPLE_FORCED", "\n".join(map(relative, names)))
    return set(text.splitlines())


@functools.cache
def descriptions():
    Path(".snakemake").mkdir(exist_ok=True)
    return TemporaryDirectory(prefix="jobs.", dir=".snakemake")


def resources_for(kind, gpu=False):
    """Return what a kind of job asks of a cluster. Its memory and time double with each retry."""
    asked = getattr(CONFIG.resources, kind)
    first = asked.mem_mb or round(1000 * (CONFIG.memory_gb + 2))
    # Cluster plugins take either a count or a gres string.
    device = {"gres": CONFIG.gres} if CONFIG.gres else {"gpu": 1}
    return {
        "mem_mb": lambda wildcards, attempt: first * 2 ** (attempt - 1),
        "runtime": lambda wildcards, attempt: asked.runtime * 2 ** (attempt - 1),
        **(device if gpu and CONFIG.device != "cpu" else {}),
    }


def reported(target):
    """Return a target's files, with the first marked for `snakemake --report`."""
    category = "Figures" if target.startswith("figure_") else "Tables and verdicts"
    first, *others = map(relative, PLAN.files(target).values())
    return [report(first, "../report/caption.rst", category, labels={"Target": target}), *others]


def closing_words():
    if any(target.startswith(("redraw", "reference")) for target in workflow.dag_settings.targets):
        return "The reference run's figures and tables are in figures/reference/."
    words = f"Figures and tables are in {PLAN.figures}/; `all` adds report.html."
    if CONFIG.preset != "quick":
        return words
    return (
        f"{words} For official MNIST and CIFAR-10, add --config preset=laptop data_dir=DIR "
        "(a quarter of an hour on two cores), or preset=full (about three hours)."
    )
