"""Recognise an error page that was saved in place of a download."""

from pathlib import Path


def is_web_page(path: Path) -> bool:
    """Proxies and file hosts answer with a login or quota page, and call it a success."""
    with path.open("rb") as file:
        return file.read(512).lstrip().lower().startswith((b"<!doctype", b"<html"))
