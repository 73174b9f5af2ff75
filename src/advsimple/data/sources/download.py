"""Fetch official data sets so that a file under its final name is always whole."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchvision.datasets.utils import calculate_md5, extract_archive

from advsimple.data.fetch import DownloadError, fetch
from advsimple.data.sources.official import Archive, OfficialSet, verify_files
from advsimple.errors import InputError
from advsimple.storage.lock import writing_alone

_MOST_BYTES = 1_000_000_000


def ensure_files(official: OfficialSet, root: Path, mirrors: Sequence[str]) -> Mapping[str, str]:
    """Download whatever `root` lacks, and return the MD5 sum of each unpacked file."""
    if _incomplete(official, root):
        try:
            root.mkdir(parents=True, exist_ok=True)
            with writing_alone(root / official.title):
                # Asked again: the job that held the lock may have fetched everything.
                for archive in _incomplete(official, root):
                    _fetch(archive, root, mirrors)
                    _unpack(archive, root)
        except (DownloadError, OSError) as error:
            wanted = ", ".join(str(root / archive.path) for archive in _incomplete(official, root))
            raise InputError(
                f"Cannot download {official.title} into {root}: {error}. Get the official "
                f"archives elsewhere and save them as {wanted}; or set data_dir to a folder that "
                f"holds {official.files[0].path} and the other unpacked files; or set mirrors."
            ) from error
    return verify_files(official, root)


def _incomplete(official: OfficialSet, root: Path) -> list[Archive]:
    return [
        archive
        for archive in official.archives
        if not all((root / file.path).is_file() for file in archive.files)
    ]


def _fetch(archive: Archive, root: Path, mirrors: Sequence[str]) -> None:
    def fault(file: Path) -> str | None:
        return None if calculate_md5(file) == archive.md5 else "wrong checksum"

    path = root / archive.path
    if path.is_file() and not fault(path):
        return
    try:
        fetch([f"{m.rstrip('/')}/{path.name}" for m in mirrors], path, fault, _MOST_BYTES)
    except DownloadError as error:
        raise DownloadError(f"{path} is damaged; " * path.is_file() + str(error)) from error


def _unpack(archive: Archive, root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=root, prefix=".unpacking") as scratch:
        extract_archive(root / archive.path, scratch)
        for file in archive.files:
            if not (target := root / file.path).is_file():
                target.parent.mkdir(exist_ok=True)
                next(Path(scratch).rglob(target.name)).replace(target)
