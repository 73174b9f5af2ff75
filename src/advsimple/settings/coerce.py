"""Values as people type them: `8/255`, `1e-3`, `Quick`, `all`, one item for a list."""

import math
from fractions import Fraction
from typing import Any

Schema = dict[str, Any]
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def coerce(value: Any, schema: Schema) -> Any:
    """Return `value` in the type that `schema` asks for, or unchanged if it cannot be read so."""
    types = schema.get("type", [])
    types = [types] if isinstance(types, str) else types
    if isinstance(value, dict):
        return {str(key): coerce(item, child_schema(schema, key)) for key, item in value.items()}
    word = value.strip().lower() if isinstance(value, str) else None
    if "enum" in schema:
        word = "none" if value is None else word
        return word if word in schema["enum"] else value
    nothing = ("null", "none", "all") if schema.get("format") == "size" else ("null", "none")
    if value is None or ("null" in types and word in nothing):
        return None
    if "array" in types:
        if isinstance(value, str) and "://" not in value:
            value = [part.strip() for part in value.split(",")]
        items = value if isinstance(value, list) else [value]
        return [coerce(item, schema["items"]) for item in items]
    if "boolean" in types:
        return _BOOLEANS.get(word or "", value)
    if "string" in types:
        plain_number = isinstance(value, int | float) and "integer" not in types
        return str(value) if plain_number else value
    if "number" in types or "integer" in types:
        return _number(value, schema.get("format") == "may-be-infinite")
    return value


def child_schema(schema: Schema, key: str) -> Schema:
    child = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    return child if isinstance(child, dict) else {}


def _number(value: Any, may_be_infinite: bool) -> Any:
    """Whole numbers become ints, so that 2, 2.0 and 4/2 are one setting and rerun nothing."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    text = str(value).strip().lower()
    if text in ("inf", ".inf", "infinity"):
        return math.inf if may_be_infinite else text
    numerator, _, denominator = text.partition("/")
    try:
        number = Fraction(numerator.strip()) / Fraction(denominator.strip() or 1)
        return int(number) if number.denominator == 1 else float(number)
    except (ValueError, ZeroDivisionError, OverflowError):
        return text
