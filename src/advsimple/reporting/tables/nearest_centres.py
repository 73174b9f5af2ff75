"""The certified models beside their limit, the nearest-prototype classifier."""

from dataclasses import replace
from pathlib import Path

from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.proportions import accuracy
from advsimple.reporting.results import Attacks, read_results
from advsimple.reporting.tables.accuracy import NAMES, accuracy_row, names
from advsimple.reporting.tables.table import Table, number, percent
from advsimple.storage.frames import read_frame


def nearest_centres(options: ModelsView, attacks: Attacks, verdicts: dict[str, Path]) -> Table:
    """The limit of a narrow kernel.

    As its bandwidth shrinks, an RBF classifier comes to give each image the label of its nearest
    centre. The certified models are narrow already, and this is how far they are from that limit.
    """
    rows = []
    for result in read_results(options, attacks, every_radius=True):
        limit, header = read_frame(verdicts[f"{result.dataset}/{result.model}"])
        own = accuracy_row(replace(result, runs=result.runs[:1]))
        proven = limit["correct"] & (limit["certified"] > result.eps)
        rows.append(
            names(result)
            | {"eps": result.eps, "n": len(limit), "narrower": header["narrower"]}
            | {key: own[f"all_{key}"] for key in ("natural", "certified")}
            | accuracy("agreement", [limit["agrees"]])
            | accuracy("limit_natural", [limit["correct"]])
            | accuracy("limit_certified", [proven])
        )
    titles = {
        "natural": "Natural",
        "limit_natural": "Limit, natural",
        "certified": "Certified",
        "limit_certified": "Limit, certified",
        "agreement": "Same label",
    }
    columns = [percent(title, key, interval=False) for key, title in titles.items()]
    note = (
        "Percent of n test images, for the first seed. The limit has the same centres, equal "
        "weights and a smaller bandwidth, and was not trained again."
    )
    sizes = (
        number("Radius", "eps", ".4g"),
        number("n", "n", ","),
        number("Times narrower", "narrower", "d"),
    )
    return Table(rows, [*NAMES, *sizes, *columns], note)
