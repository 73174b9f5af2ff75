# What makes a plain rerun safe after a crash, a `touch` or a typing mistake.

from contextlib import suppress

from advsimple.errors import nearest


class GuardedWorkflow(type(workflow)):
    """Snakemake hands over the targets and options only after it has read the Snakefile."""

    def __setattr__(self, name, value):
        if name == "dag_settings" and value is not None:
            check_targets(value.targets)
            # By default, only files under 1 MB are compared by content and not by date.
            value.max_checksum_file_size = 2**40
            # Jobs write atomically and resume, so an interrupted one can simply run again.
            value.force_incomplete = True
        super().__setattr__(name, value)


workflow.__class__ = GuardedWorkflow


def clear_stale_locks():
    """Remove the locks of a killed run. Each live run holds a file lock, which dies with it."""
    import fcntl

    Path(".snakemake").mkdir(exist_ok=True)
    held = os.open(".snakemake/advsimple.lock", os.O_RDWR | os.O_CREAT, 0o666)
    with suppress(BlockingIOError):
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for stale in Path(".snakemake/locks").glob("*.lock"):
            stale.unlink()
    fcntl.flock(held, fcntl.LOCK_SH)


if workflow.is_main_process:
    # Without file locks, `snakemake --unlock` does the same by hand.
    with suppress(ImportError, OSError):
        clear_stale_locks()


def check_targets(targets):
    for target in map(str, targets):
        buildable = any(rule.is_producer(os.path.normpath(target)) for rule in workflow.rules)
        if workflow.is_rule(target) or buildable:
            continue
        choices = ["all", *OUTPUTS]
        if "/" in target:
            choices = [path for name in OUTPUTS for path in files_of(name)]
            choices += [model_file(d, model) for d in DATASETS for model in SETTINGS.models(d)]
        sys.exit(
            f"Unknown target {target!r} in the preset {PRESET}. "
            f"Did you mean {nearest(target, choices)!r}?"
        )
