"""The job that reads, checks, splits and binarizes a data set."""

import logging
from pathlib import Path

from advsimple.data.dataset import save_dataset
from advsimple.data.prepare import prepare_dataset
from advsimple.pipeline.config.dataset import Preparation
from advsimple.pipeline.plan.context import JobContext


def prepare(context: JobContext, options: Preparation, data: Path) -> None:
    dataset = prepare_dataset(
        **dict(options), data_dir=context.execution.data_dir, memory_gb=context.execution.memory_gb
    )
    save_dataset(data, dataset, context.provenance(options))
    logging.getLogger("advsimple").info(
        "%d training and %d test images; positive classes: %s",
        len(dataset.train),
        len(dataset.test),
        ", ".join(dataset.class_names[index] for index in dataset.train.positive) or "none",
    )
