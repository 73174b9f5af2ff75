"""Fetch RobustBench checkpoints so that a file under its final name is always whole."""

from pathlib import Path

from torchvision.datasets.utils import calculate_md5

from advsimple.errors import InputError
from advsimple.models.checkpoint_file import read_checkpoint
from advsimple.models.published.zoo import checkpoint_urls, load_zoo_model
from advsimple.storage.atomic import atomic_path
from advsimple.storage.lock import writing_alone


def ensure_checkpoint(name: str, norm: str, directory: str | Path) -> dict[str, str]:
    """Download what `directory` lacks, check that the model loads, and return MD5 sums."""
    urls = checkpoint_urls(name, norm, directory)
    for path, url in urls.items():
        if not path.is_file():
            _download(url, path)
    load_zoo_model(name, norm, directory)
    return {path.name: calculate_md5(path) for path in urls}


def _download(url: str, path: Path) -> None:
    import gdown

    remedy = f"Open {url} in a browser, and save the file as {path}."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_alone(path):
            if path.is_file():
                return
            with atomic_path(path) as scratch:
                with scratch.open("wb") as file:
                    gdown.download(url, file, quiet=True, use_cookies=False)
                read_checkpoint(scratch)
    except InputError as error:
        raise InputError(f"The download of {path.name} {error}. {remedy}") from error
    except (OSError, gdown.exceptions.FileURLRetrievalError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot download {path.name} ({cause}). {remedy}") from error
