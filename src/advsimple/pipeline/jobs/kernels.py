"""Table 4.1 and the curves of Figure 4.4.1, read from the kernels themselves."""

import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import torch

from advsimple.kernels.radial import Radial
from advsimple.kernels.registry import kernel_named
from advsimple.pipeline.config.job_options import KernelTable
from advsimple.pipeline.plan.context import JobContext
from advsimple.storage.frames import write_frame


def kernel_definitions(names: Iterable[str]) -> pd.DataFrame:
    columns = ["kernel", "parameter", "parameter_latex", "expression", "expression_latex"]
    rows = [(kind.title, *kind.parameter, *kind.formula) for kind in map(kernel_named, names)]
    return pd.DataFrame(rows, columns=columns)


def margin_bounds(names: Iterable[str]) -> pd.DataFrame:
    """Return Theorem 4.4.4's bound at bandwidth 1, with points that crowd at its asymptote."""
    geometric = math.sqrt(2) * torch.linspace(0, 10, 1001, dtype=torch.float64).tanh()
    return pd.concat(
        pd.DataFrame({"geometric": geometric, "bound": kind(1.0).data_distance(geometric)}).assign(
            kernel=kind.title
        )
        for kind in map(kernel_named, names)
        if issubclass(kind, Radial)
    )


def measure(context: JobContext, options: KernelTable, definitions: Path, bounds: Path) -> None:
    write_frame(definitions, kernel_definitions(options.kernels), context.provenance(options))
    write_frame(bounds, margin_bounds(options.kernels), context.provenance(options))
