"""Writing a model to a safetensors file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from advsimple.errors import InputError
from advsimple.models.base import Storable
from advsimple.storage.arrays import write_arrays


def save_model(model: Storable, path: str | Path, provenance: dict[str, Any] | None = None) -> None:
    """Store a model as safetensors, which hold no code. `load_model` opens the file.

    Args:
        model: One of advsimple's own, such as `fit_svm` and `fit_robust` return.
        path: The file to write or replace. It is never left half written.
        provenance: Further facts for the file's JSON header.
    """
    if not isinstance(model, Storable):
        raise InputError(f"save_model takes advsimple's own models, not {type(model).__name__}")
    arrays = {name: tensor.cpu().numpy() for name, tensor in model.state_dict().items()}
    facts = {"kind": model.kind, "model": model.describe(), "report": model.report}
    facts["layout"] = asdict(model.layout)
    write_arrays(Path(path).expanduser(), arrays, {**(provenance or {}), **facts})
