"""The JSON header that every artifact carries."""

import json
import platform
import sys
from pathlib import Path
from typing import Any

from advsimple.errors import InputError

FORMAT_VERSION = 1
HEADER_KEY = "advsimple"
_LIBRARIES = ("advsimple", "numpy", "scipy", "sklearn", "torch", "torchvision")

Header = dict[str, Any]


def encode_header(header: Header) -> str:
    versions = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    versions["python"] = platform.python_version()
    stamped = {"versions": versions, **header, "format_version": FORMAT_VERSION}
    return json.dumps(stamped, sort_keys=True)


def decode_header(text: str | bytes, path: str | Path) -> Header:
    try:
        header: Header = json.loads(text)
        newer = header["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, "its header is unreadable") from error
    if newer:
        raise InputError(
            f"{path} has format version {header['format_version']}, but this advsimple reads "
            f"versions up to {FORMAT_VERSION}. Upgrade advsimple to open it."
        )
    return header


def damaged(path: str | Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged or is not an advsimple artifact ({cause}). "
        "Delete it and run snakemake again, or restore it from a copy."
    )


def require_file(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} does not exist or is not a file.")
    return path
