"""Write keys.md from the options' fields: uv run python docs/write_keys.py"""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from advsimple.methods.base import METHODS, method_named
from advsimple.options import Options
from advsimple.pipeline.config.config import DatasetEntry, SampleSizes
from advsimple.studies import config_schema
from advsimple.studies.centres.study import NearestCentres
from advsimple.studies.replication.study import Replication
from advsimple.studies.sweeps.study import Sweep
from advsimple.studies.transfer.study import Transfer

HEAD = """# Config keys

This page lists every key of the config, with its default. The presets and `config/config.yaml`
override some of these defaults, and [running.md](running.md#the-config) says which value wins.
For examples, see [the tutorial](tutorial.md).

A size of `null` or `all` means every image. A *method* is a way to get a model: an entry under
`models` names its method, and takes the keys of that method's section below.

`docs/write_keys.py` writes this page from the code, so do not edit it by hand.
"""


def page() -> str:
    config, listing = config_schema()
    sizes = tuple(SampleSizes.model_fields)
    parts = [
        section("Top level", config, sizes),
        section("Sizes: top level, or for a method or a model", SampleSizes),
        section("`datasets.<name>`", DatasetEntry),
        section("`models.<name>`", listing),
        section("`models.<name>.replication`", Replication),
        *(section(f"Method `{name}`", method_named(name, name), sizes) for name in METHODS),
        section("`sweeps.<name>`", Sweep),
        section("`transfer`", Transfer),
        section("`nearest_centres`", NearestCentres),
        *nested("", config),
    ]
    return "\n".join([HEAD, *parts])


def nested(prefix: str, kind: type[Options]) -> list[str]:
    inner = {name: field.default for name, field in kind.model_fields.items()}
    return [
        text
        for name, default in inner.items()
        if isinstance(default, Options)
        for text in nested(f"{name}.", type(default))
        or [section(f"`{prefix}{name}`", type(default))]
    ]


def section(title: str, kind: type[Options], skipped: tuple[str, ...] = ()) -> str:
    rows = []
    for name, field in kind.model_fields.items():
        # A field that only changes a default inherits its meaning.
        declared = (getattr(base, "model_fields", {}).get(name) for base in kind.__mro__)
        meaning = next((f.description for f in declared if f and f.description), None)
        if meaning and name not in skipped:
            choices = ", ".join(f"`{word}`" for word in words(field.annotation))
            listed = f". One of {choices}" if ", " in choices else ""
            default = "" if field.is_required() else shown(field.default)
            rows.append(f"| `{name}` | {default} | {meaning}{listed} |\n")
    table = "| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)
    return f"## {title}\n\n{table if rows else 'It has no keys of its own.'}".rstrip() + "\n"


def words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for argument in get_args(annotation) for word in words(argument)]


def shown(default: Any) -> str:
    text = yaml.safe_dump([default], default_flow_style=True, width=200)
    return f"`{text.strip()[1:-1]}`"


if __name__ == "__main__":
    Path(__file__).with_name("keys.md").write_text(page(), encoding="utf-8")
