"""What each attack broke, and at what cost."""

from pathlib import Path

from advsimple.pipeline.config.views import MarginsView
from advsimple.reporting.tables.accuracy import NAMES
from advsimple.reporting.tables.table import Table, number, text
from advsimple.storage.frames import read_frame


def attacks(options: MarginsView, comparisons: dict[str, Path]) -> Table:
    """What each attack breaks.

    Each attack is run on its own, on the same images.
    """
    rows = []
    for dataset, path in comparisons.items():
        for model, frame in read_frame(path)[0].groupby("model", sort=False):
            broken = frame["correct"] & ~frame["robust"]
            alone = broken & (broken.groupby(frame["index"]).transform("sum") == 1)
            for attack, part in frame.assign(broken=broken, alone=alone).groupby(
                "attack", sort=False
            ):
                rows.append(
                    {
                        "dataset": dataset,
                        "model": model,
                        "dataset_label": options.datasets[dataset].label,
                        "label": options.models[dataset][str(model)],
                        "attack": attack,
                        "n": len(part),
                        "correct": int(part["correct"].sum()),
                        "broken": int(part["broken"].sum()),
                        "unique": int(part["alone"].sum()),
                        "passes": part["passes"].iloc[0],
                    }
                )
    counts = (number(key.title(), key, ",") for key in ("correct", "broken", "unique"))
    columns = [
        *NAMES,
        text("Attack", "attack"),
        number("n", "n", ","),
        *counts,
        number("Passes", "passes", ",.1f"),
    ]
    note = (
        "Of the first n test images: those classified correctly, those of them that the attack "
        "broke, and those that no other attack broke. Passes through the model are for each image."
    )
    return Table(rows, columns, note)
