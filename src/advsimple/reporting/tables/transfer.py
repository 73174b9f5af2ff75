"""The table of attacks that are carried from one model to another."""

from pathlib import Path

from advsimple.pipeline.config.views import TransferView
from advsimple.reporting.tables.table import Column, Row, Table, number, percent, text
from advsimple.reporting.transfer import describe_transfer, transfer_rows


def transfer(options: TransferView, transfers: dict[str, Path]) -> Table:
    """Attacks carried from model to model.

    Each target's accuracy on images that were changed to fool a source. If two models are fragile
    in the same directions, one's attack hurts the other more than noise of the same size does.
    """
    rows = transfer_rows(options, transfers)
    columns = [
        text("Data", "dataset_label"),
        text("Source", "source_label"),
        text("Target", "target_label"),
        percent("Accuracy", "accuracy"),
        Column("Fall beyond noise's", _fall),
        number("Cosine", "cosine"),
    ]
    note = "Percent, with 95% intervals. Cosine is the mean over the clean images of that between "
    return Table(rows, columns, f"{note}the two models' gradients. {describe_transfer(rows)}")


def _fall(row: Row) -> str:
    return f"{row['fall']:.1f} [{row['fall_low']:.1f}, {row['fall_high']:.1f}]"
