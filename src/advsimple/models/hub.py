"""Find the files of a pretrained model, in a local folder or from the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import snapshot_download

from advsimple.errors import InputError

_SETTINGS_FILES = ["*.json", "*.txt"]
# In order of preference. Older repositories, OpenAI's CLIP among them, may lack the first.
_WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")


def find_weights(name: str) -> Path:
    """Return the model's weights file, which lies beside its settings. Uses no network."""
    weights = _weights_on_disk(name)
    if weights is None:
        raise InputError(
            f"The model {name} is neither a folder with {_WEIGHTS_FILES[0]} nor in the Hugging "
            f"Face cache. Run `hf download {name}` where there is a network, or name such a folder."
        )
    return weights


def fetch_weights(name: str) -> Path:
    """Like `find_weights`, but first download a Hub model that the cache lacks."""
    if not Path(name).expanduser().is_dir():
        # The weights come last, so that they prove the download complete.
        for files in (_SETTINGS_FILES, *_WEIGHTS_FILES):
            if _weights_on_disk(name) is None:
                _download(name, files)
    return find_weights(name)


def _download(name: str, files: str | list[str]) -> None:
    try:
        snapshot_download(name, allow_patterns=files)
    # The Hub's client lets through the errors of whichever HTTP library its version uses.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} is not a folder, and cannot be downloaded from Hugging Face ({cause}). Check "
            f"the name and the network; or run `hf download {name} --local-dir DIR` elsewhere, "
            "copy DIR here, and set the photo's `name` to it."
        ) from error


def _weights_on_disk(name: str) -> Path | None:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        try:
            folder = Path(
                snapshot_download(name, allow_patterns=_SETTINGS_FILES, local_files_only=True)
            )
        except (OSError, ValueError):
            return None
    return next((folder / file for file in _WEIGHTS_FILES if (folder / file).is_file()), None)
