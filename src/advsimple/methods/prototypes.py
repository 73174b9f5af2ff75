"""An RBF classifier whose centres are learned."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from advsimple.methods.base import Evidence, Method
from advsimple.methods.training import Descent
from advsimple.options import Count, Maybe, NonNegative, Plural, Positive, Word, setting


class Prototypes(Method, Descent):
    fit: ClassVar = "advsimple.training.prototypes:fit"
    evidence: ClassVar = Evidence.BEYOND_THESIS
    multiclass: ClassVar = True
    is_rbf: ClassVar = True

    objective: Word[Literal["certificate", "attack"]] = setting("certificate", "What to train on")
    centres: Plural = setting(1000, "How many, shared among the classes")
    width: Positive = setting(
        0.012, "The squared bandwidth, as a fraction of the images' total variance"
    )
    first_width: Positive = setting(0.2, "The same, at the start of training")
    temperature: Positive = setting(1.6, "The scale of the sigmoid loss")
    neighbours: Count = setting(
        4,
        "The centres on each side that the training certificate uses",
    )
    rivals: Maybe[Count] = setting(None, "Fewer than that, for the other labels' side")
    tail: NonNegative = setting(
        0, "The weight of a softplus in its loss, which keeps hopeless images in play"
    )
    recycle: bool = setting(False, "Move its idle centres beside busy ones")
    warm_up: Annotated[Positive, Field(le=1)] = setting(
        0.1, "The share of training over which the radius grows"
    )
    box: bool = setting(True, "Whether that certificate uses the pixel box")
    bits: Maybe[Annotated[Count, Field(le=24)]] = setting(
        None, "Round the trained centres' coordinates to so many bits; with 8 they pack into bytes"
    )
    steps: Count = 3

    def unused_keys(self) -> dict[str, str]:
        if self.objective == "certificate":
            return {"steps": "objective: attack"}
        keys = "neighbours", "rivals", "tail", "recycle", "box"
        return dict.fromkeys(keys, "objective: certificate")
