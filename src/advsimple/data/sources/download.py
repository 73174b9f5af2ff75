"""Fetch official data sets so that a file under its final name is always whole."""

import logging
import os
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from urllib.error import HTTPError

from torchvision.datasets.utils import calculate_md5, extract_archive

from advsimple.data.sources.official import Archive, OfficialSet, verify_files
from advsimple.data.web_page import is_web_page
from advsimple.errors import InputError
from advsimple.runtime.progress import Progress
from advsimple.storage.lock import writing_alone

_TIMEOUT_SECONDS = 30
_ATTEMPTS = 20
_MOST_BYTES = 1_000_000_000
_CHUNK_BYTES = 1 << 16
log = logging.getLogger("advsimple")


class _MirrorError(Exception):
    """This mirror did not deliver the file. Another may."""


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
        except (_MirrorError, OSError) as error:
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
    path = root / archive.path
    failures = []
    if path.is_file():
        if calculate_md5(path) == archive.md5:
            return
        failures.append(f"{path} is damaged")
    # It outlives a stall or a killed job, and the next attempt goes on from its end.
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    for mirror in mirrors:
        url = f"{mirror.rstrip('/')}/{path.name}"
        log.info("Downloading %s", url)
        try:
            _complete(url, partial, archive.md5)
            partial.replace(path)
            return
        except _MirrorError as error:
            failures.append(f"{url} failed ({error})")
            log.warning("%s", failures[-1])
    if not _size(partial):
        partial.unlink(missing_ok=True)
    raise _MirrorError("; ".join(failures) or "no mirror is set")


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _complete(url: str, partial: Path, md5: str) -> None:
    """Download the rest of the file, and retry for as long as each attempt adds to it."""
    for _ in range(_ATTEMPTS):
        before = _size(partial)
        try:
            _append(url, partial)
        except _MirrorError:
            if _size(partial) <= before:
                raise
            continue
        if calculate_md5(partial) == md5:
            return
        cause = "it sent a web page" if is_web_page(partial) else "wrong checksum"
        partial.unlink()
        # After a resumed download, the fault may lie in the earlier part: start afresh.
        if not before:
            raise _MirrorError(cause)
    raise _MirrorError(f"interrupted {_ATTEMPTS} times; run again to go on from there")


def _append(url: str, path: Path) -> None:
    progress = Progress(f"Downloading {url}")
    # Opened first, so that a folder that cannot be written is not blamed on the mirror.
    with path.open("ab") as file:
        try:
            rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
            request = urllib.request.Request(url, headers=rest)
            response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError) and error.code == 416:  # Nothing is left to send.
                return
            raise _MirrorError(error) from error
        with response:
            if response.status != 206:  # It sends the whole file.
                file.truncate(file.seek(0))
            length = response.headers.get("Content-Length", "")
            promised = file.tell() + int(length) if length.isdigit() else 0
            try:
                while chunk := response.read(_CHUNK_BYTES):
                    if max(promised, file.tell()) > _MOST_BYTES:
                        file.truncate(0)
                        raise _MirrorError(f"it sends more than {_MOST_BYTES:,} bytes")
                    file.write(chunk)
                    progress.report(f"{file.tell() / 1e6:.0f} MB")
            except (ConnectionError, TimeoutError, SSLError, HTTPException) as error:
                raise _MirrorError(error) from error
        if file.tell() < promised:
            raise _MirrorError(f"cut short after {file.tell():,} of {promised:,} bytes")
        file.flush()
        os.fsync(file.fileno())


def _unpack(archive: Archive, root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=root, prefix=".unpacking") as scratch:
        extract_archive(root / archive.path, scratch)
        for file in archive.files:
            if not (target := root / file.path).is_file():
                target.parent.mkdir(exist_ok=True)
                next(Path(scratch).rglob(target.name)).replace(target)
