"""Fetch published checkpoints so that a file under its final name is always whole."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from advsimple.data.fetch import DownloadError, fetch
from advsimple.errors import InputError
from advsimple.models.published.checksum import fault_of, require_checkpoint
from advsimple.models.published.zoo import checkpoint_urls
from advsimple.storage.atomic import atomic_path
from advsimple.storage.lock import writing_alone

_MOST_BYTES = 20_000_000_000


def ensure_checkpoint(path: Path, urls: Sequence[str], sha256: str | None) -> None:
    """Download the file from one of `urls` unless it is there, and check it."""

    def fault(file: Path) -> str | None:
        return (found := fault_of(file, sha256)) and f"its file {found}"

    _ensure(path, urls[0], partial(fetch, urls, path, fault, _MOST_BYTES))
    require_checkpoint(path, urls[0], sha256)


def ensure_zoo_entry(name: str, norm: str, directory: str | Path) -> None:
    """Download what `directory` lacks of a RobustBench entry."""
    for path, url in checkpoint_urls(name, norm, directory).items():
        _ensure(path, url, partial(_fetch_from_drive, url, path))


def _ensure(path: Path, url: str, download: Callable[[], None]) -> None:
    if path.is_file():
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_alone(path):
            if not path.is_file():
                download()
    except (DownloadError, OSError) as error:
        raise InputError(
            f"Cannot download {path.name}: {' '.join(str(error).split())}. Open {url} in a "
            f"browser, and save the file as {path}."
        ) from error


def _fetch_from_drive(url: str, path: Path) -> None:
    """Google Drive asks for a confirmation before it sends a large file, which gdown gives."""
    import gdown

    with atomic_path(path) as scratch:
        try:
            with scratch.open("wb") as file:
                gdown.download(url, file, quiet=True, use_cookies=False)
        except gdown.exceptions.FileURLRetrievalError as error:
            raise DownloadError(error) from error
        if fault := fault_of(scratch, None):
            raise DownloadError(f"the file {fault}")
