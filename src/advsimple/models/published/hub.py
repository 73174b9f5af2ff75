"""Find the files of a photo classifier, in a local folder or from the Hugging Face Hub."""

import json
from pathlib import Path

from huggingface_hub import snapshot_download

from advsimple.errors import InputError
from advsimple.models.published.zero_shot import is_zero_shot, load_processors

# Configurations and tokenizers.
_SETTINGS_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference. Older repositories, OpenAI's CLIP among them, may lack the first.
_WEIGHTS_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


def find_weights(name: str, classifier: str) -> Path:
    """Return the model's weights file, or the index of its shards. Uses no network."""
    folder = _folder(name)
    weights = None if folder is None else _weights_in(folder)
    if weights is None:
        raise InputError(
            f"The model {name} is neither a folder with {_WEIGHTS_FILES[0]} nor in the Hugging "
            f"Face cache. Run `hf download {name}` where there is a network, or name such a folder."
        )
    _check_kind(name, weights.parent, classifier)
    return weights


def fetch_weights(name: str, classifier: str) -> Path:
    """Like `find_weights`, but first download whatever the cache lacks of a Hub model."""
    if not Path(name).expanduser().is_dir():
        folder = _folder(name)
        if folder is None or not _is_complete(folder, classifier):
            folder = _download(name, _SETTINGS_FILES)
            _check_kind(name, folder, classifier)
            for file in _WEIGHTS_FILES:
                if _weights_in(folder) is None:
                    _download(name, _parts(folder / file))
    return find_weights(name, classifier)


def _check_kind(name: str, folder: Path, classifier: str) -> None:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise damaged_model(name, folder, error) from error
    if not (is_zero_shot(config) if classifier == "zero_shot" else "pretrained_cfg" in config):
        kind = config.get("model_type") or config.get("architecture") or "of no known kind"
        raise InputError(
            f"{name} is not a {classifier} model: it is {kind}. Set the photo's `classifier` to "
            "timm for timm's own models, or to zero_shot for those like CLIP and SigLIP."
        )


def damaged_model(name: str, folder: Path, error: Exception) -> InputError:
    source = f"NAME --local-dir {name}" if Path(name).expanduser().is_dir() else name
    return InputError(
        f"{folder} is damaged or incomplete ({error!r:.200}). Restore it from a copy, or fetch it "
        f"again: `hf download --force-download {source}`."
    )


def _is_complete(folder: Path, classifier: str) -> bool:
    if _weights_in(folder) is None or not (folder / "config.json").is_file():
        return False
    try:
        if classifier == "zero_shot":
            load_processors(folder)
    except (OSError, TypeError, ValueError):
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


def _weights_in(folder: Path) -> Path | None:
    for file in _WEIGHTS_FILES:
        if all((folder / part).is_file() for part in _parts(folder / file)):
            return folder / file
    return None
