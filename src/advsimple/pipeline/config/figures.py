"""The config's sections for single figures."""

from typing import Annotated

from pydantic import Field

from advsimple.options import Count, Maybe, Name, Names, NonNegative, Options, OrAll, Some, setting


class Darkening(Options):
    dataset: Name = setting("cifar10", "Whose images are shown")
    radii: Some[Annotated[NonNegative, Field(le=255)]] = setting(
        (0, 2, 4, 8, 16, 32, 64, 128, 255), "One row each, in 255ths"
    )


class Gallery(Options):
    models: Names = setting(
        ("linear", "poly2", "rbf", "rbf_rff", "laplace_rff", "natural_nn"),
        "One row each; by default, your own models too",
    )
    size: Count = setting(10, "Test images")
    steps: Count = setting(20, "PGD's steps, which add up to twice the radius")


class MarginScatter(Options):
    model: Name = setting("rbf", "An RBF classifier")
    size: OrAll[Count] = setting(1024, "Test images")


class Comparison(Options):
    models: Maybe[Names] = setting(
        None, "The models that it names; by default your own, and the best of each kind"
    )
