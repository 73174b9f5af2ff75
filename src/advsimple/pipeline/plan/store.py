"""results/store/, which keeps a copy of each result under its key, for any run to reuse."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from advsimple.errors import InputError
from advsimple.pipeline.plan.keys import content_hash, digest
from advsimple.storage.atomic import atomic_path, write_text
from advsimple.storage.header import HEADER_KEY, Header, decode_header

RESULTS = Path("results")
STORE = RESULTS / "store"
# This file in results/<name>/ lists the key of each job in the config that was last run there.
KEYS = "keys.txt"
KEY = re.compile(r"[0-9a-f]{20}")


@dataclass(frozen=True)
class Result:
    """The files that one job makes."""

    key: str
    # Their paths in the run's folder, by the names that the job's function has for them.
    files: dict[str, Path]
    # The files that the job reads, each with the key that the file's header must hold.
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

    def checksums(self) -> list[str]:
        """Hash the files of a figure or a table, which have no checksum inside them."""
        return [content_hash(path) for path in self.files.values() if path not in self.headers]

    def has_key(self) -> bool:
        return all(header_of(path).get("key") == self.key for path in self.headers)

    def is_current(self) -> bool:
        return self.has_key() and (
            self.is_measurement or header_of(self.headers[0]).get("checksum") == self.checksums()
        )

    def is_outdated(self) -> bool:
        """Say whether any of the files was made under another config, or by another program."""
        return any(map(os.path.lexists, self.files.values())) and not self.is_current()

    def inputs_digest(self) -> str | None:
        """Hash the content of the inputs. Return None if an input is missing or outdated."""
        headers = [header_of(path) for path in self.inputs]
        if [header.get("key") for header in headers] != list(self.inputs.values()):
            return None
        return digest([[header.get("checksum"), header.get("files_read")] for header in headers])

    def data_notes(self) -> list[str]:
        """Return the notes about the data, which the inputs' headers pass on."""
        notes = (note for path in self.inputs for note in header_of(path).get("notes", ()))
        return list(dict.fromkeys(notes))

    def can_be_restored(self) -> bool:
        """Say whether the store has an undamaged copy that was made from the present inputs."""
        inputs, stored = self.inputs_digest(), self.stored.values()
        found = ((header.get("key"), header.get("inputs")) for header in map(header_of, stored))
        return all(each == (self.key, inputs) for each in found) and all(map(_is_intact, stored))

    def restore(self) -> None:
        for name, path in self.files.items():
            copy(self.stored[name], path)


def stored_path(key: str, name: str, path: Path) -> Path:
    return STORE / key / f"{name}{path.suffix}"


def seal(stored: Path) -> None:
    """Record a stored file's checksum, so that damage to any byte of it is noticed."""
    write_text(Path(f"{stored}.sha256"), content_hash(stored))


def _is_intact(stored: Path) -> bool:
    record = Path(f"{stored}.sha256")
    return record.exists() and record.read_bytes() == content_hash(stored).encode()


def copy(source: Path, target: Path) -> None:
    """Copy a file atomically. With links, touching or deleting a file would affect other runs."""
    with atomic_path(target) as scratch:
        shutil.copyfile(source, scratch)


def header_of(path: Path) -> Header:
    """Return a result's header, or an empty one if the file is missing, damaged or not ours."""
    if not path.is_file():
        return {}
    # These are slow to import, and a run that has no results yet does not need them.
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
    """Return the store's folders whose keys are in no results/<name>/keys.txt."""
    used = {key for file in RESULTS.glob(f"*/{KEYS}") for key in file.read_text("utf-8").split()}
    # Runs made at commit 14694d8 hold links into the store, and no copies.
    used |= {path.resolve().parent.name for path in RESULTS.rglob("*") if path.is_symlink()}
    ours = (folder for folder in sorted(STORE.glob("*/")) if KEY.fullmatch(folder.name))
    return [folder for folder in ours if folder.name not in used]


def title_of(folder: Path) -> str:
    """Return the job that made a stored result, which the first line of its log names."""
    log = folder / "job.log"
    found = re.search(r"Making (.+)", log.read_text("utf-8", "replace")) if log.exists() else None
    return found[1] if found else ""
