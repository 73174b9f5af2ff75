"""The config's section for the look of all figures."""

from typing import Annotated

from pydantic import Field

from advsimple.options import Options, Positive, setting


class Style(Options):
    width: Annotated[Positive, Field(ge=2, le=30)] = setting(6.5, "Each figure's width, in inches")
    font: str = setting("DejaVu Sans", "An installed font; STIXGeneral, like Times, always is")
    font_size: Annotated[Positive, Field(ge=4, le=30)] = setting(8, "Of axis labels, in points")
