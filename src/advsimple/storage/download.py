"""The one downloader. A file gets its final name only once it is whole and checked."""

import logging
import os
import time
import urllib.request
from collections.abc import Callable, Iterable
from http.client import HTTPException
from pathlib import Path
from ssl import PROTOCOL_TLS_CLIENT, SSLError
from urllib.error import HTTPError

import truststore

from advsimple.errors import InputError
from advsimple.runtime.progress import Progress
from advsimple.storage.atomic import writing_alone

# A connection counts as stalled if a chunk takes longer than this to arrive.
_TIMEOUT_SECONDS, _CHUNK_BYTES = 30, 1 << 16
_ATTEMPTS = 20
log = logging.getLogger("advsimple")
# Returns None for a sound file, and otherwise the rest of the sentence "<file> ...".
Fault = Callable[[Path], str | None]


def download(path: Path, urls: Iterable[str], fault: Fault, most_bytes: int, remedy: str) -> None:
    """Save as `path` the first sound file that one of `urls` sends, unless `path` is sound already.

    Parallel jobs share one download. A refusal ends with `remedy`.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_alone(path):
            if not path.is_file() or fault(path):
                _try_each(urls, path, fault, most_bytes)
    except OSError as error:
        state = f"{path} is damaged; " if path.is_file() else ""
        raise InputError(f"Cannot download {path.name}: {state}{error}. {remedy}") from error


def _try_each(urls: Iterable[str], path: Path, fault: Fault, most_bytes: int) -> None:
    failures = []
    # The partial file survives a stall or a killed job, so the next attempt can resume it.
    partial = path.with_name(f".{path.name}.partial")
    # A ConnectionError is the server's fault. Other OSErrors, such as a full disk, end the search.
    for url in urls:
        log.info("Downloading %s", url)
        try:
            _complete(url, partial, fault, most_bytes)
            partial.replace(path)
            return
        except ConnectionError as error:
            failures.append(f"{url} failed ({error})")
            log.warning("%s", failures[-1])
    if not _size(partial):
        partial.unlink(missing_ok=True)
    raise ConnectionError("; ".join(failures) or "no mirror is set")


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _complete(url: str, partial: Path, fault: Fault, most_bytes: int) -> None:
    """Download the rest of the file, and retry for as long as each attempt adds to it."""
    for _ in range(_ATTEMPTS):
        before = _size(partial)
        try:
            _append(url, partial, most_bytes)
        except ConnectionError:
            if _size(partial) <= before:
                raise
            continue
        if not (cause := "is a web page" if is_web_page(partial) else fault(partial)):
            return
        partial.unlink()
        # After a resumed download, the fault may lie in the earlier part: start afresh.
        if not before:
            raise ConnectionError(f"its file {cause}")
    raise ConnectionError(f"interrupted {_ATTEMPTS} times; run again to go on from there")


def _append(url: str, path: Path, most_bytes: int) -> None:
    progress = Progress(f"Downloading {url}")
    # Opened first, so that a folder that cannot be written is not blamed on the mirror.
    with path.open("ab") as file:
        try:
            rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
            request = urllib.request.Request(url, headers=rest)
            # python.org's Python for macOS has no root certificates, so use the system's.
            context = truststore.SSLContext(PROTOCOL_TLS_CLIENT)
            response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS, context=context)
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError) and error.code == 416:  # Nothing is left to send.
                return
            raise ConnectionError(error) from error
        with response:
            if response.status != 206:  # The server sends the whole file, not just the rest.
                file.truncate(file.seek(0))
            length = response.headers.get("Content-Length", "")
            promised = file.tell() + int(length) if length.isdigit() else 0
            mark, marked = file.tell(), time.monotonic()
            try:
                while chunk := response.read1(_CHUNK_BYTES):
                    if max(promised, file.tell()) > most_bytes:
                        file.truncate(0)
                        raise ConnectionError(f"the server sends more than {most_bytes:,} bytes")
                    file.write(chunk)
                    progress.report(f"{file.tell() / 1e6:.0f} MB")
                    if file.tell() >= mark + _CHUNK_BYTES:
                        mark, marked = file.tell(), time.monotonic()
                    elif time.monotonic() > marked + _TIMEOUT_SECONDS:
                        raise TimeoutError("the transfer has almost stalled")
            except (ConnectionError, TimeoutError, SSLError, HTTPException) as error:
                raise ConnectionError(error) from error
        if file.tell() < promised:
            raise ConnectionError(f"cut short after {file.tell():,} of {promised:,} bytes")
        file.flush()
        os.fsync(file.fileno())


def is_web_page(path: Path) -> bool:
    """Say whether the file is HTML, such as the login page that a proxy sends in its place."""
    with path.open("rb") as file:
        return file.read(512).lstrip().lower().startswith((b"<!doctype", b"<html"))
