"""Typed options, read as people type them: `8/255`, `1e-3`, `CPU`, `all`, one item for a list."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from advsimple.errors import InputError, parse_number, unknown

Item = TypeVar("Item")


class Options(BaseModel):
    """The base of every group of config keys. It is frozen, and refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_default=True,
        ser_json_inf_nan="strings",
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"the key {unknown(key, cls.model_fields)}")
        return given

    @classmethod
    def read(cls, given: Any, where: str = "") -> Self:
        """Validate a user's keys. A mistake raises one line that names the key and the problem."""
        try:
            return cls.model_validate(given)
        except ValidationError as failure:
            error = failure.errors()[0]
            place = ".".join(map(str, [where, *error["loc"]])).strip(".") or "config"
            problem = f"{error['msg']}, not {error['input']!r:.60}."
            if error["type"] == "literal_error":
                problem = unknown(error["input"], re.findall("'(.*?)'", error["ctx"]["expected"]))
            elif error["type"] in ("value_error", "missing"):
                problem = error["msg"].removeprefix("Value error, ")
            raise InputError(f"{place}: {problem}") from None

    @classmethod
    def gather(cls, *sources: "Options", **more: Any) -> Self:
        """Take each field from `more`, or else from the last of `sources` that has it."""
        held = {key: value for source in sources for key, value in source} | more
        return cls(**{key: value for key, value in held.items() if key in cls.model_fields})


def setting(default: Any, meaning: str) -> Any:
    """Declare a config key, which is required if its default is `...`. docs/keys.md lists them."""
    return Field(default, description=meaning)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"the value must be a number, not {value}.")
    try:
        return parse_number(value)
    except (AttributeError, ValueError, ZeroDivisionError):
        return float("inf") if value == ".inf" else value


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _none_for(*words: str) -> BeforeValidator:
    return BeforeValidator(lambda value: None if _word(value) in words else value)


def _items(value: Any) -> Any:
    if isinstance(value, str) and "://" not in value:
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(items)) < len(items):
        raise ValueError(f"{list(items)} holds an item twice. Remove the repeat.")
    return items


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", text):
        raise ValueError(f"{text!r} may hold only letters, digits, _ and -.")
    return text


def _text(value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} was read as a number. Start the path with ./ or quote it.")
    return value


def existing(path: str) -> str:
    if not Path(path).expanduser().exists():
        raise ValueError(f"{path} does not exist.")
    return path


Word = Annotated[Item, BeforeValidator(_word)]
Maybe = Annotated[Item | None, _none_for("null", "none")]
OrAll = Annotated[Item | None, _none_for("null", "none", "all")]
Several = Annotated[tuple[Item, ...], BeforeValidator(_items)]
Some = Annotated[Several[Item], Field(min_length=1)]
DISTINCT = AfterValidator(_distinct)

Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Unbounded = Annotated[float, Field(gt=0, allow_inf_nan=True), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
# For a count that memory use or the number of jobs grows with.
Limited = Annotated[Count, Field(le=65_536)]
Plural = Annotated[Limited, Field(ge=2)]
Seeds = Annotated[Some[Annotated[Whole, Field(lt=2**32)]], DISTINCT, Field(max_length=100)]
Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[Several[Name], DISTINCT]
Place = Annotated[str, BeforeValidator(_text)]
File = Annotated[Place, AfterValidator(existing)]
Norm = Word[Literal["l2", "linf"]]


def one_of(registry: Collection[str]) -> AfterValidator:
    def check(word: str) -> str:
        if word not in registry:
            raise ValueError(unknown(word, registry))
        return word

    return AfterValidator(check)
