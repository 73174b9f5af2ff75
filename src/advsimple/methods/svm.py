"""Support vector machines (section 4.2)."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from advsimple.kernel_names import KERNEL_NAMES
from advsimple.methods.base import Evidence, Method
from advsimple.methods.training import Draw
from advsimple.options import (
    Count,
    Maybe,
    NonNegative,
    Positive,
    Some,
    Unbounded,
    Word,
    one_of,
    setting,
)


class Svm(Method, Draw):
    fit: ClassVar = "advsimple.training.svm:fit"
    evidence: ClassVar = Evidence.NATURAL
    multiclass: ClassVar = True
    displaces: ClassVar = {"C": ("absolute_C",), "bandwidth": ("sigma",)}
    fit_each: ClassVar = "advsimple.training.svm:fit_each"
    warm_keys: ClassVar = ("C", "absolute_C")

    kernel: Annotated[Word[str], one_of(KERNEL_NAMES)] = setting("rbf", "A kernel of Table 4.1")
    sigma: Maybe[Positive] = setting(None, "The bandwidth, in the units of the pixels")
    bandwidth: Positive = setting(
        1, "Unless `sigma` is given, it is this fraction of the pixel box's diameter"
    )
    degree: Annotated[Count, Field(le=100)] = setting(2, "The polynomial's degree")
    gamma: Word[Literal["auto"]] | Positive = setting(
        1, "The polynomial is (gamma x.x' + offset)^degree; `auto` is 1 / pixels"
    )
    offset: NonNegative = setting(1, "The polynomial's offset")
    C: Some[Unbounded] = setting(
        (1, 10, 100), "Candidates, chosen on validation, in units of 1 / mean k(x, x)"
    )
    absolute_C: Maybe[Unbounded] = setting(None, "libsvm's C, in place of a choice among `C`")
    solver: Word[Literal["torch", "thundersvm"]] = setting("torch", "By default the top-level key")

    @property
    def is_rbf(self) -> bool:
        return self.kernel == "rbf"

    @property
    def repeatable(self) -> bool:
        return self.absolute_C is not None

    @property
    def extras(self) -> list[str]:
        return ["thunder"] if self.solver_used == "thundersvm" else []

    @property
    def solver_used(self) -> str:
        """ThunderSVM has no Laplace kernel."""
        return "torch" if self.kernel == "laplace" else self.solver
