"""Questions about the content of a downloaded file."""

import hashlib
from pathlib import Path


def md5_of(path: Path) -> str:
    """Return the kind of checksum that the data sets' authors publish."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def is_web_page(path: Path) -> bool:
    """Proxies and file hosts answer with a login or quota page, and call it a success."""
    with path.open("rb") as file:
        return file.read(512).lstrip().lower().startswith((b"<!doctype", b"<html"))
