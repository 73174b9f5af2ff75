"""results/store/, which keeps a copy of each result under its key, for any run to reuse."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from advsimple.errors import InputError
from advsimple.pipeline.plan.keys import digest
from advsimple.storage.atomic import atomic_path
from advsimple.storage.header import HEADER_KEY, Header, decode_header

RESULTS = Path("results")
STORE = RESULTS / "store"
# In each name's folder: the keys of its last run's config.
KEYS = "keys.txt"
KEY = re.compile(r"[0-9a-f]{20}")


@dataclass(frozen=True)
class Result:
    """The files that one job makes."""

    key: str
    # Their paths in the run's folder, by the names that the job's function has for them.
    files: dict[str, Path]
    # The files that it is made from, each with the key that its header must hold.
    inputs: dict[Path, str]

    @property
    def is_measurement(self) -> bool:
        """A figure or a table is not stored, and its header is a file of its own."""
        return "provenance" not in self.files

    @property
    def headers(self) -> list[Path]:
        return list(self.files.values()) if self.is_measurement else [self.files["provenance"]]

    @property
    def stored(self) -> dict[str, Path]:
        return {name: stored_path(self.key, name, path) for name, path in self.files.items()}

    def is_stored(self) -> bool:
        return all(path.exists() for path in self.stored.values())

    def is_current(self) -> bool:
        return all(header_of(path).get("key") == self.key for path in self.headers)

    def is_outdated(self) -> bool:
        """Say whether its paths hold files that another config made, or that we did not."""
        return any(map(os.path.lexists, self.files.values())) and not self.is_current()

    def inputs_digest(self) -> str | None:
        """Hash the content of its inputs. Return None if one is missing or outdated."""
        headers = [header_of(path) for path in self.inputs]
        if [header.get("key") for header in headers] != list(self.inputs.values()):
            return None
        return digest([[header.get("checksum"), header.get("files_read")] for header in headers])

    def can_be_restored(self) -> bool:
        """Say whether the store has it, made from the very inputs that the run's folder holds."""
        inputs = self.inputs_digest()
        found = [header_of(path) for path in self.stored.values()]
        return all((each.get("key"), each.get("inputs")) == (self.key, inputs) for each in found)

    def restore(self) -> None:
        for name, path in self.files.items():
            copy(self.stored[name], path)


def stored_path(key: str, name: str, path: Path) -> Path:
    return STORE / key / f"{name}{path.suffix}"


def copy(source: Path, target: Path) -> None:
    """Links would share their dates and their fate between names, so each name has copies."""
    with atomic_path(target) as scratch:
        shutil.copyfile(source, scratch)


def header_of(path: Path) -> Header:
    """Return a result's header, or an empty one if the file is missing, damaged or not ours."""
    if not path.is_file():
        return {}
    # A run with nothing to read is spared the loading of these.
    from pyarrow import ArrowException, parquet

    from advsimple.storage.arrays import read_header

    with suppress(InputError, ArrowException, OSError):
        if path.suffix == ".safetensors":
            return read_header(path)
        if path.suffix == ".json":
            return decode_header(path.read_bytes(), path)
        metadata = parquet.read_metadata(path).metadata or {}
        return decode_header(metadata.get(HEADER_KEY.encode(), b""), path)
    return {}


def unused() -> list[Path]:
    """Return the store's folders that no name's last run uses."""
    used = {key for file in RESULTS.glob(f"*/{KEYS}") for key in file.read_text("utf-8").split()}
    used |= {path.resolve().parent.name for path in RESULTS.rglob("*") if path.is_symlink()}
    ours = (folder for folder in sorted(STORE.glob("*/")) if KEY.fullmatch(folder.name))
    return [folder for folder in ours if folder.name not in used]


def title_of(folder: Path) -> str:
    """Return the job that made a stored result, which the first line of its log names."""
    log = folder / "job.log"
    found = re.search(r"Making (.+)", log.read_text("utf-8", "replace")) if log.exists() else None
    return found[1] if found else ""
