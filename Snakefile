import gc
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.11.6")
# Planning makes many lasting objects, and collecting them would take a third of its time.
gc.set_threshold(200_000)

ROOT = Path(str(workflow.current_basedir)).absolute()
# The workflow runs the library beside it, installed or not.
sys.path.insert(0, str(ROOT / "src"))


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/shared.smk"


# A study that only draws the shared measurements has no rules of its own.
for study in STUDIES:
    if (ROOT / f"workflow/rules/{study}.smk").exists():

        include: f"workflow/rules/{study}.smk"


include: "workflow/rules/reporting.smk"
include: "workflow/rules/reference.smk"


rule all:
    default_target: True
    input:
        ALL,
        KEYS,
    localrule: True


onstart:
    preflight()
    drop_needless_rate_limit()
    if CONFIG.warm_start:
        start_server(SCRIPT)


onsuccess:
    print(closing_words(), file=sys.stderr)
