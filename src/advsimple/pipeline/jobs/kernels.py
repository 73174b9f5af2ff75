"""Table 4.1 and the curves of Figure 4.4.1, read from the kernels themselves."""

import math
from pathlib import Path

import pandas as pd
import torch

from advsimple.kernels import KERNELS, Radial
from advsimple.options import Options
from advsimple.pipeline.plan.context import JobContext
from advsimple.storage.frames import write_frame


def kernel_definitions() -> pd.DataFrame:
    columns = ["kernel", "parameter", "parameter_latex", "expression", "expression_latex"]
    rows = [(kind.title, *kind.parameter, *kind.formula) for kind in KERNELS.values()]
    return pd.DataFrame(rows, columns=columns)


def margin_bounds() -> pd.DataFrame:
    """Return Theorem 4.4.4's bound at bandwidth 1, with points that crowd at its asymptote."""
    geometric = math.sqrt(2) * torch.linspace(0, 10, 1001, dtype=torch.float64).tanh()
    return pd.concat(
        pd.DataFrame({"geometric": geometric, "bound": kind(1.0).data_distance(geometric)}).assign(
            kernel=kind.title
        )
        for kind in KERNELS.values()
        if issubclass(kind, Radial)
    )


def measure(context: JobContext, options: Options, definitions: Path, bounds: Path) -> None:
    write_frame(definitions, kernel_definitions(), context.provenance(options))
    write_frame(bounds, margin_bounds(), context.provenance(options))
