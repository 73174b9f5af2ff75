"""Pretrained photo classifiers behind our interface: any size in [0, 1] to (N, K) logits."""

import json
from collections.abc import Sequence
from pathlib import Path
from pickle import UnpicklingError

from safetensors import SafetensorError
from torch import nn
from torchvision.transforms import CenterCrop, InterpolationMode, Normalize, Resize

from advsimple.errors import InputError
from advsimple.models.published.hub import damaged_model, find_weights
from advsimple.models.published.open_clip_model import is_open_clip, load_open_clip
from advsimple.models.published.zero_shot import load_zero_shot

_LOADING_ERRORS = (
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    SafetensorError,
    TypeError,
    UnpicklingError,
    ValueError,
)


def load_photo_classifier(
    classifier: str, name: str, labels: Sequence[str] | None = None
) -> tuple[nn.Module, list[str]]:
    """Return a `timm` or `zero_shot` model in eval mode, and its class names. Uses no network.

    `name` is a Hub name or a folder. `labels` are the classes that a zero-shot model chooses
    between.
    """
    names = list(dict.fromkeys(map(str, labels or ())))
    if classifier == "zero_shot" and len(names) < 2:
        raise InputError("A zero-shot model needs at least two different `labels` to choose from.")
    weights = find_weights(name, classifier)
    model: nn.Module
    try:
        if classifier == "zero_shot":
            load = load_open_clip if is_open_clip(weights.parent) else load_zero_shot
            model = load(weights.parent, [f"a photo of a {label}" for label in names])
        else:
            model, names = _load_timm(weights)
    except InputError:
        raise
    except _LOADING_ERRORS as error:
        raise damaged_model(name, weights.parent, error) from error
    return model.eval().requires_grad_(False), names


def _load_timm(weights: Path) -> tuple[nn.Module, list[str]]:
    import timm
    from timm.data import ImageNetInfo, infer_imagenet_subset, resolve_model_data_config

    if weights.suffix != ".safetensors":
        raise ValueError("timm would unpickle its weights, so they must be in model.safetensors")
    config = json.loads(weights.with_name("config.json").read_bytes())
    count = config["num_classes"]
    network = timm.create_model(
        config["architecture"],
        pretrained=True,
        pretrained_cfg={**config["pretrained_cfg"], "num_classes": count, "file": str(weights)},
        **config.get("model_args", {}),
    )
    if "label_names" in config:
        names = list(config["label_names"])
    elif subset := infer_imagenet_subset(config):
        names = [synonyms.split(",")[0] for synonyms in ImageNetInfo(subset).label_descriptions()]
    else:
        names = [str(index) for index in range(count)]
    data = resolve_model_data_config(network)
    size = data["input_size"][-1]
    model = nn.Sequential(
        Resize(int(size / data["crop_pct"]), InterpolationMode(data["interpolation"])),
        CenterCrop(size),
        Normalize(data["mean"], data["std"]),
        network,
    )
    return model, names
