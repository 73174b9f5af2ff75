"""claims.csv."""

from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

from advsimple.pipeline.config.views import ClaimsView
from advsimple.reporting.claims.measured import Measured
from advsimple.reporting.proportionality import read_margins
from advsimple.reporting.tables.table import Table, read_csv
from advsimple.storage.frames import read_frame

# Each takes what was measured, and gives its claims.
JUDGES = (
    "advsimple.reporting.claims.theory:theory_claims",
    "advsimple.reporting.claims.findings:kernel_claims",
    "advsimple.reporting.claims.root_cause:root_cause_claims",
    "advsimple.reporting.claims.embeddings:embedding_claims",
    "advsimple.reporting.claims.cells:table_4_2_claims",
    "advsimple.reporting.claims.cells:table_5_1_claims",
)


def judge(
    options: ClaimsView, theory: Path, tables: dict[str, Path], margins: dict[str, Path]
) -> Table:
    """Verdicts.

    Each checkable claim of the thesis, with its rule and our verdict.
    """
    rows = {name: read_csv(path) for name, path in tables.items()}
    measured = Measured(options, read_frame(theory)[0], rows, read_margins(options, margins))
    claims = [asdict(claim) for name in JUDGES for claim in resolve_name(name)(measured)]
    return Table(claims, [], "")
