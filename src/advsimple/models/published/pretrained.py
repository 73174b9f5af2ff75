"""Pretrained photo classifiers, from a folder or the Hugging Face Hub, behind our interface."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import hf_hub_download, snapshot_download
from torch import Tensor, nn
from torchvision.transforms import CenterCrop, Compose, InterpolationMode, Normalize, Resize
from torchvision.transforms.functional import to_pil_image

from advsimple.errors import InputError
from advsimple.runtime.extras import require_extras

_CONFIG = "open_clip_config.json"
# With these, open_clip would call transformers or the network.
_FOREIGN_TEXT = ("hf_model_name", "hf_tokenizer_name", "tokenizer_type")
# The configurations, processors and tokenizers that a model may have. They are asked for by name,
# since the Hub's listing of a model's files has no timeout, and some mirrors have no listing.
_SETTINGS_FILES = [
    *("config.json", _CONFIG, "preprocessor_config.json", "processor_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.json", "vocab.txt", "merges.txt", "spiece.model", "tokenizer.model"),
    *("sentencepiece.bpe.model", "model.safetensors.index.json"),
]
# In order of preference. Older repositories, OpenAI's CLIP among them, may lack the first.
_WEIGHTS_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
_OPEN_CLIP_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


class OpenClip(nn.Module):
    """The logits that open_clip gives a photo, exactly so on 8-bit images."""

    texts: Tensor

    def __init__(self, network: Any, transform: Compose, tokens: Tensor) -> None:
        super().__init__()
        self.network, self.transform = network.eval(), transform
        with torch.no_grad():
            texts = network.logit_scale.exp() * network.encode_text(tokens, normalize=True)
        self.register_buffer("texts", texts)

    def forward(self, images: Tensor) -> Tensor:
        whole = (255 * images.detach()).round().clamp(0, 255)
        # Pillow rounds and clips the resized image. The same steps on floats give the gradient.
        inputs = torch.stack([self.transform(to_pil_image(each)) for each in whole.byte().cpu()])
        change = self._on_floats(images) - self._on_floats(whole / 255)
        return self.network.encode_image(inputs.to(change) + change, normalize=True) @ self.texts.T

    def _on_floats(self, images: Tensor) -> Tensor:
        """Take the transform's steps on a batch. open_clip 2.32 takes only Pillow's images."""
        resize, *crops, _to_rgb, _to_tensor, normalize = self.transform.transforms
        blank = resize(to_pil_image(torch.zeros(images.shape[-2:])))
        resize = Resize((blank.height, blank.width), resize.interpolation)
        return Compose([resize, *crops, normalize])(images)


def is_open_clip(folder: Path) -> bool:
    """Say whether open_clip can run the folder's model by itself."""
    if not (folder / _CONFIG).is_file():
        return False
    text = json.loads((folder / _CONFIG).read_bytes())["model_cfg"].get("text_cfg", {})
    return not any(map(text.get, _FOREIGN_TEXT))


def load_open_clip(weights: Path, prompts: list[str]) -> OpenClip:
    import open_clip
    from open_clip.transform import PreprocessCfg, image_transform_v2

    config = json.loads(weights.with_name(_CONFIG).read_bytes())
    # RobustBench holds open_clip at 2.32, which reads no folders. That release knows a model only
    # by the name of a registered file.
    with TemporaryDirectory() as folder:
        name = Path(folder).name
        Path(folder, f"{name}.json").write_text(json.dumps(config["model_cfg"]), "utf-8")
        open_clip.add_model_config(folder)
    steps = config.get("preprocess_cfg", {})
    # The network's own size counts, as when open_clip reads this file.
    steps.pop("size", None)
    network = open_clip.create_model(name, str(weights.absolute()), force_preprocess_cfg=steps)
    settings = PreprocessCfg(**open_clip.get_model_preprocess_cfg(network))
    transform = image_transform_v2(settings, is_train=False)
    return OpenClip(network, transform, open_clip.get_tokenizer(name)(prompts))


class ZeroShot(nn.Module):
    """The logits of transformers' zero-shot pipeline, exactly so on 8-bit images."""

    def __init__(self, network: nn.Module, processor: Any, tokens: Any) -> None:
        super().__init__()
        self.network, self.processor, self.tokens = network, processor, tokens

    def forward(self, images: Tensor) -> Tensor:
        levels = 255 * images
        whole = levels.detach().round().clamp(0, 255)
        # The processor is differentiable on floats, but on bytes it also rounds and clips the
        # resized image. Adding that difference as a constant keeps the gradient.
        inputs = self._process(whole.byte())
        change = self._process(levels)["pixel_values"] - self._process(whole)["pixel_values"]
        inputs["pixel_values"] = inputs["pixel_values"] + change
        return self.network(**self.tokens.to(images.device), **inputs).logits_per_image

    def _process(self, images: Tensor) -> Any:
        processed = self.processor(images, input_data_format="channels_first", return_tensors="pt")
        return processed.to(images.device)


def is_zero_shot(config: dict[str, Any]) -> bool:
    if "model_type" not in config:
        return False
    require_extras(["zero-shot"], "A zero-shot model in the format of transformers")
    from transformers.models.auto.modeling_auto import (
        MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES as KINDS,
    )

    return config.get("model_type") in KINDS


def load_processors(folder: Path) -> tuple[Any, Any]:
    """Return the model's tokenizer and image processor, without running code from `folder`."""
    from transformers import AutoImageProcessor, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # transformers would make up an empty vocabulary, and carry on.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError("the tokenizer's files are missing")
    return tokenizer, AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def load_zero_shot(weights: Path, prompts: list[str]) -> ZeroShot:
    from transformers import AutoModelForZeroShotImageClassification

    tokenizer, processor = load_processors(weights.parent)
    network, report = AutoModelForZeroShotImageClassification.from_pretrained(
        weights.parent, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    # transformers would fill missing weights with random values.
    if report["missing_keys"]:
        raise ValueError(f"the weights lack {min(report['missing_keys'])}")
    # SigLIP reads its last token, so it must be padded as it was in training.
    is_siglip = "siglip" in network.config.model_type
    padding = {"padding": "max_length", "max_length": 64} if is_siglip else {"padding": True}
    tokens = tokenizer(prompts, truncation=True, return_tensors="pt", **padding)
    return ZeroShot(network, processor, tokens)


def find_weights(name: str, classifier: str) -> Path:
    """Return the model's weights file, or the index of its shards. Uses no network."""
    folder = _folder(name)
    weights = folder and _weights_in(folder, _weights_files(name, folder, classifier))
    if weights is None:
        raise InputError(
            f"The model {name} is neither a folder with its weights nor in the Hugging Face "
            f"cache. Run `hf download {name}` where there is a network, or name such a folder."
        )
    return weights


def fetch_weights(name: str, classifier: str) -> Path:
    """Like `find_weights`, but first download whatever the cache lacks of a Hub model."""
    if not (Path(name).expanduser().is_dir() or _is_complete(name, classifier)):
        _download(name, _SETTINGS_FILES)
        if folder := _folder(name):
            files = _weights_files(name, folder, classifier)
            for file in files:
                if _weights_in(folder, files) is None:
                    _download(name, _parts(folder / file))
    return find_weights(name, classifier)


def _weights_files(name: str, folder: Path, classifier: str) -> tuple[str, ...]:
    """Name the files that may hold the weights, and refuse a model of the wrong kind."""
    try:
        if classifier == "zero_shot" and is_open_clip(folder):
            return _OPEN_CLIP_FILES
        config = json.loads((folder / "config.json").read_bytes())
    except (KeyError, OSError, ValueError) as error:
        if (folder / "open_clip_config.json").is_file() and isinstance(error, FileNotFoundError):
            config = {"architecture": "an open_clip model"}
        else:
            raise damaged_model(name, folder, error) from error
    if not (is_zero_shot(config) if classifier == "zero_shot" else "pretrained_cfg" in config):
        kind = config.get("model_type") or config.get("architecture") or "of no known kind"
        raise InputError(
            f"{name} is not a {classifier} model: it is {kind}. Set the photo's `classifier` to "
            "timm for timm's own models, or to zero_shot for transformers' models like CLIP and "
            "SigLIP, and open_clip's that use CLIP's tokenizer."
        )
    return _WEIGHTS_FILES


def damaged_model(name: str, folder: Path, error: Exception) -> InputError:
    source = f"NAME --local-dir {name}" if Path(name).expanduser().is_dir() else name
    return InputError(
        f"{folder} is damaged or incomplete ({error!r:.200}). Restore it from a copy, or fetch it "
        f"again: `hf download --force-download {source}`."
    )


def _is_complete(name: str, classifier: str) -> bool:
    try:
        weights = find_weights(name, classifier)
        if classifier == "zero_shot" and weights.name not in _OPEN_CLIP_FILES:
            load_processors(weights.parent)
    except (InputError, OSError, TypeError, ValueError):
        return False
    return True


def _download(name: str, files: list[str]) -> None:
    """Fetch `files` into the cache, skipping any that the model lacks."""
    for file in files:
        try:
            hf_hub_download(name, file)
        # The Hub's client lets through the errors of whichever HTTP library its version uses.
        except Exception as error:
            # The Hub answers 404 for a file that the model lacks, and some mirrors answer 403.
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            if getattr(response, "status_code", None) in (403, 404):
                continue
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{name} is not a folder, and cannot be downloaded from Hugging Face ({cause}). "
                f"Check the name and the network; or run `hf download {name} --local-dir DIR` "
                "elsewhere, copy DIR here, and set the photo's `name` to it."
            ) from error


def _folder(name: str) -> Path | None:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        return Path(snapshot_download(name, allow_patterns=["config.json"], local_files_only=True))
    except (OSError, ValueError):
        return None


def _parts(weights: Path) -> list[str]:
    """Name the files that hold the weights: this one, or the shards that it lists."""
    if weights.suffix == ".json" and weights.is_file():
        return sorted(set(json.loads(weights.read_bytes())["weight_map"].values()))
    return [weights.name]


def _weights_in(folder: Path, files: tuple[str, ...]) -> Path | None:
    for file in files:
        if all((folder / part).is_file() for part in _parts(folder / file)):
            return folder / file
    return None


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
            model = load(weights, [f"a photo of a {label}" for label in names])
        else:
            model, names = _load_timm(weights)
    except (ImportError, InputError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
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
