"""Logistic regression."""

from typing import ClassVar

from advsimple.methods.base import Evidence, Method
from advsimple.methods.training import Draw
from advsimple.options import Positive, Some, setting


class Logistic(Method, Draw):
    fit: ClassVar = "advsimple.training.classical:train_logistic"
    evidence: ClassVar = Evidence.NATURAL

    C: Some[Positive] = setting(
        (0.3, 3), "Candidates, chosen on validation, in units of 1 / mean k(x, x)"
    )
