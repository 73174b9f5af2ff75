"""Rosenblatt's perceptron."""

from typing import ClassVar

from advsimple.methods.base import Evidence, Method
from advsimple.methods.training import Draw
from advsimple.options import Positive, setting


class Perceptron(Method, Draw):
    fit: ClassVar = "advsimple.training.classical:train_perceptron"
    evidence: ClassVar = Evidence.NATURAL

    epochs: Positive = setting(5, "Passes over the training images")
