"""A published CIFAR-10 network from RobustBench."""

from typing import ClassVar

from advsimple.methods.base import Evidence, Method, Published
from advsimple.options import Norm, setting


class Zoo(Method):
    fit: ClassVar = "advsimple.training.zoo:fit"
    evidence: ClassVar = Evidence.NETWORK
    multiclass: ClassVar = True

    name: str = setting("Standard", "The entry's name")
    norm: Norm = setting("l2", "The leaderboard that it is on")

    @property
    def published(self) -> Published:
        file = f"cifar10/{self.norm.title()}/{self.name}.pt"
        return Published(file=file, entry=(self.name, self.norm))

    @property
    def extras(self) -> list[str]:
        return ["zoo"]
