"""The table that answers section 4.5's open questions."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from advsimple.pipeline.config.views import MarginsView
from advsimple.reporting.proportionality import (
    Margins,
    geometric_margins,
    predicted_slope,
    proportionality,
    read_margins,
    study_models,
)
from advsimple.reporting.tables.accuracy import NAMES
from advsimple.reporting.tables.table import Table, number


def margin_study(options: MarginsView, margins: dict[str, Path]) -> Table:
    """Slopes of the margins.

    The margins are proportional where the gradient's norm varies little between images, and that
    norm sets the slope.
    """
    studies = read_margins(options, margins)
    rows = [_row(study, model) for study in studies for model in study_models(study.frame)]
    columns = [
        *NAMES,
        number("Bandwidth", "bandwidth", "g"),
        number("Robust", "robust", ".0f"),
        number("Variation", "gradient_variation", ".1f"),
        number("Predicted", "predicted_slope", ".3g"),
        number("Slope", "slope_free", ".3g"),
        number("Corr.", "correlation_free", ".4f"),
        number("Slope, box", "slope_box", ".3g"),
        number("Corr., box", "correlation_box", ".4f"),
    ]
    note = (
        "Slope and correlation of signed data margin against geometric margin, without and with "
        "the pixel box. Predicted is the norm of w over the mean norm of the gradient; Variation "
        "is that gradient norm's standard deviation, in percent of its mean. Robust is the "
        f"percentage with a data margin above the radius. {describe_study(studies)}"
    )
    return Table(rows, columns, note)


def describe_study(studies: list[Margins]) -> str:
    sizes = (
        f"{study.label}: {len(study_models(study.frame)[0]):,} test images, SVMs on "
        f"{study.header['training_images']:,} training images."
        for study in studies
    )
    return f"Bandwidths are fractions of the pixel box's diameter. {' '.join(sizes)}"


def _row(study: Margins, model: pd.DataFrame) -> dict[str, Any]:
    family, gradient = model["family"].iloc[0], model["gradient_norm"]
    row = {
        "dataset": study.dataset,
        "model": family,
        "dataset_label": study.label,
        "label": study.families[family],
        "bandwidth": model["bandwidth"].iloc[0],
        "n": len(model),
        "natural": 100 * (model["functional"] > 0).mean(),
        "robust": 100 * (model["data_box"] > study.eps).mean(),
        "gradient_variation": round(100 * gradient.std() / gradient.mean(), 6),
        "predicted_slope": predicted_slope(model),
    }
    for kind in ("free", "box"):
        data = model[f"data_{kind}"]
        slope, correlation = proportionality(geometric_margins(model), data)
        row |= {f"slope_{kind}": slope, f"correlation_{kind}": correlation}
        row[f"no_error_{kind}"] = int(np.isinf(data).sum())
    return row
