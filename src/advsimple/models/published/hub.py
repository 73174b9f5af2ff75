"""Find the files of a photo classifier, in a local folder or from the Hugging Face Hub."""

import json
from pathlib import Path

from huggingface_hub import snapshot_download

from advsimple.errors import InputError
from advsimple.models.published.open_clip_model import is_open_clip
from advsimple.models.published.zero_shot import is_zero_shot, load_processors

# Configurations and tokenizers.
_SETTINGS_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference. Older repositories, OpenAI's CLIP among them, may lack the first.
_WEIGHTS_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
_OPEN_CLIP_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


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
        folder = _download(name, _SETTINGS_FILES)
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


def _download(name: str, files: list[str]) -> Path:
    try:
        return Path(snapshot_download(name, allow_patterns=files))
    # The Hub's client lets through the errors of whichever HTTP library its version uses.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} is not a folder, and cannot be downloaded from Hugging Face ({cause}). Check "
            f"the name and the network; or run `hf download {name} --local-dir DIR` elsewhere, "
            "copy DIR here, and set the photo's `name` to it."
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
