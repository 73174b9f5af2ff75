import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.0")

ROOT = Path(workflow.basedir)
# The workflow runs the library beside it, installed or not.
sys.path.insert(0, str(ROOT / "src"))


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/measurements.smk"
include: "workflow/rules/reporting.smk"


rule all:
    default_target: True
    input:
        [path for name in OUTPUTS for path in files_of(name)],
    localrule: True


onsuccess:
    print(closing_words(), file=sys.stderr)
