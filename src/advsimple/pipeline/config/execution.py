"""Where and how jobs run. None of it is part of a result's key."""

from typing import Literal

from advsimple.options import Count, NonNegative, Options, Place, Positive, Some, Word, setting


class Execution(Options):
    data_dir: Place = setting(
        "data", "The folder for the official data sets, laid out as in torchvision"
    )
    checkpoint_dir: Place = setting("models", "Where published checkpoints are saved")
    mirrors: dict[str, Some[str]] = setting({}, "By source, other addresses to download it from")
    device: Word[Literal["auto", "cpu", "cuda"]] = setting("auto", "Where to train and attack")
    jobs_per_gpu: Count = setting(
        1, "The most jobs on one GPU; fewer if a job would get less than `memory_gb`"
    )
    memory_gb: Positive = setting(8, "The memory that an SVM job, or a data set, may take")
    checkpoint_seconds: NonNegative = setting(30, "How often a job saves its progress")
