"""Where and how jobs run. None of it is part of a result's key."""

from typing import Literal

from advsimple.options import Count, NonNegative, Options, Place, Positive, Some, Word, setting


class Execution(Options):
    data_dir: Place = setting("data", "A torchvision root, for the official data sets")
    checkpoint_dir: Place = setting("models", "Where published checkpoints are saved")
    mirrors: dict[str, Some[str]] = setting({}, "Other addresses for the official data, by source")
    device: Word[Literal["auto", "cpu", "cuda"]] = setting("auto", "Where to train and attack")
    jobs_per_gpu: Count = setting(
        1, "How many jobs may share a GPU, if each gets `memory_gb` of it"
    )
    memory_gb: Positive = setting(8, "The limit for each SVM job, and for a data set")
    checkpoint_seconds: NonNegative = setting(30, "How often a job saves its progress")
