"""Pretrained photo classifiers behind our interface: any size in [0, 1] to (N, K) logits."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torchvision.transforms import CenterCrop, InterpolationMode, Normalize, Resize

from advsimple.errors import InputError
from advsimple.models.hub import find_weights

_PROMPT = "a photo of a {}"
_LOADING_ERRORS = (
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    SafetensorError,
    UnpicklingError,
    ValueError,
)


def load_photo_classifier(
    classifier: str, name: str, labels: Sequence[str] | None = None
) -> tuple[nn.Module, list[str]]:
    """Return a `timm` or `clip` model in eval mode, and its class names. Uses no network.

    `name` is a Hub name or a folder. `labels` are the classes that CLIP chooses between.
    """
    if classifier not in ("timm", "clip"):
        raise InputError(f"The photo's classifier must be timm or clip, not {classifier!r}.")
    labels = list(dict.fromkeys(map(str, labels or ())))
    if classifier == "clip":
        if len(labels) < 2:
            raise InputError("CLIP needs at least two different `labels` to choose between.")
        if find_spec("transformers") is None:
            raise InputError(
                "CLIP needs the optional extra `clip`. Install it with `uv sync --extra clip` "
                "or `pip install 'advsimple[clip]'`."
            )
    weights = find_weights(name)
    try:
        model, names = _load_timm(weights) if classifier == "timm" else _load_clip(weights, labels)
    except _LOADING_ERRORS as error:
        raise InputError(
            f"{weights.parent} is damaged or is not a {classifier} model ({error!r:.200}). Check "
            f"the photo's `classifier`, or fetch it again: `hf download --force-download {name}`."
        ) from error
    return model.eval().requires_grad_(False), names


class ClipCrop(nn.Module):
    """The central square as transformers cuts it, which can be a pixel off torchvision's.

    An attack tuned to one crop can fail on the other.
    """

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        side = min(height, width)
        top, left = (height - side) // 2, (width - side) // 2
        return images[..., top : top + side, left : left + side]


class ZeroShot(nn.Module):
    """CLIP's scaled cosine similarities between an image and fixed prompts."""

    prompts: Tensor

    def __init__(self, clip: Any, tokens: Any) -> None:
        super().__init__()
        self.encoder, self.projection = clip.vision_model, clip.visual_projection
        with torch.no_grad():
            embedded = clip.text_projection(clip.text_model(**tokens).pooler_output)
            scaled = clip.logit_scale.exp() * nn.functional.normalize(embedded)
        self.register_buffer("prompts", scaled)

    def forward(self, images: Tensor) -> Tensor:
        embedded = self.projection(self.encoder(pixel_values=images).pooler_output)
        return nn.functional.normalize(embedded) @ self.prompts.T


def _load_clip(weights: Path, labels: list[str]) -> tuple[nn.Module, list[str]]:
    from transformers import AutoTokenizer, CLIPImageProcessor, CLIPModel

    folder = weights.parent
    if json.loads((folder / "config.json").read_bytes()).get("model_type") != "clip":
        raise ValueError("config.json does not describe CLIP")
    loaded: Any = CLIPModel.from_pretrained(folder, output_loading_info=True)
    clip, report = loaded
    # transformers would fill either gap with made-up values, and carry on.
    if report["missing_keys"]:
        raise ValueError(f"{weights.name} lacks {min(report['missing_keys'])}")
    if not any((folder / file).is_file() for file in ("tokenizer.json", "vocab.json")):
        raise ValueError("tokenizer.json is missing")
    prompts = [_PROMPT.format(label) for label in labels]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(prompts, padding=True, truncation=True, return_tensors="pt")
    processor = CLIPImageProcessor.from_pretrained(folder)
    size = clip.config.vision_config.image_size
    model = nn.Sequential(
        Resize(size, InterpolationMode.BICUBIC),
        ClipCrop(),
        Normalize(processor.image_mean, processor.image_std),
        ZeroShot(clip.float(), tokens),
    )
    return model, labels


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
