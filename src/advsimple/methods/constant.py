"""The constant classifier that does best on the training images."""

from typing import ClassVar

from advsimple.methods.base import Evidence, Method
from advsimple.methods.training import Draw


class Constant(Method, Draw):
    fit: ClassVar = "advsimple.training.constant:fit"
    evidence: ClassVar = Evidence.CONSTANT
    multiclass: ClassVar = True
