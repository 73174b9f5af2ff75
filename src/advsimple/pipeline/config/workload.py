"""What a run will ask of the published networks, which are the largest part of its work."""

from typing import Any

from advsimple.options import Options


class NetworkWork(Options):
    # How to build it, as in a model's file, and the shape of an image.
    origin: dict[str, Any]
    shape: tuple[int, ...]
    # Images times steps, in attacks and in training.
    gradients: int
    # The files of its size that are still to be written.
    copies: int


class Workload(Options):
    networks: list[NetworkWork]
    # What the other jobs will write.
    other_bytes: int
    # Whether the jobs run on this machine, and not on a cluster's nodes.
    is_local: bool
