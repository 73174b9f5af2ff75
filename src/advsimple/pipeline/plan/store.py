"""results/store/, which holds each result under its key, and the links that lead there."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from advsimple.pipeline.plan.keys import content_hash
from advsimple.storage.atomic import write_text

RESULTS = Path("results")
STORE = RESULTS / "store"
_RECEIPT, _KEYS = "receipt.json", "keys.txt"


@dataclass(frozen=True)
class Receipt:
    """Proof that a job finished, and on which version of each input.

    A key alone cannot say that: a forced rerun may give other bits under the same key.
    """

    folder: Path
    key: str
    parents: list[Path]

    def holds(self) -> bool:
        return _read(self.folder).get("made_from") == self.sources()

    def sources(self) -> str:
        made = [self.key, *(_read(parent).get("made", "") for parent in self.parents)]
        return hashlib.sha256(" ".join(made).encode()).hexdigest()

    def tear_up(self) -> None:
        (self.folder / _RECEIPT).unlink(missing_ok=True)

    def issue(self, title: str, sources: str, outputs: Iterable[Path]) -> None:
        facts = {"job": title, "made_from": sources, "made": " ".join(map(content_hash, outputs))}
        write_text(self.folder / _RECEIPT, json.dumps(facts))


def leads_to(link: Path, target: Path) -> bool:
    """Whether `link` is as `set_links` would leave it."""
    return link.resolve() == target.resolve() if target.exists() else not link.is_symlink()


def set_links(links: Mapping[Path, Path]) -> None:
    """Point each link at its result, or remove it while there is none."""
    for link, target in links.items():
        if leads_to(link, target):
            continue
        if not target.exists():
            link.unlink(missing_ok=True)
            continue
        link.parent.mkdir(parents=True, exist_ok=True)
        scratch = link.with_name(f".{link.name}.{os.getpid()}.link")
        scratch.symlink_to(os.path.relpath(target.resolve(), link.parent.resolve()))
        scratch.replace(link)


def publish(home: Path, links: Mapping[Path, Path]) -> None:
    """Make `home` show these results and no others, and note their keys as used."""
    write_text(home / _KEYS, "\n".join({target.parent.name: None for target in links.values()}))
    for link in set(_links_under(home)) - set(links):
        link.unlink()
    set_links(links)


def unused() -> dict[Path, str]:
    """Return the results that the last run under no name plans or links to, with their jobs."""
    used = {link.readlink().parent.name for link in _links_under(RESULTS)}
    used.update(*(file.read_text().split() for file in RESULTS.glob(f"*/{_KEYS}")))
    folders = (folder for folder in sorted(STORE.glob("*/")) if folder.name not in used)
    return {folder: _read(folder).get("job", "unfinished") for folder in folders}


def _links_under(folder: Path) -> Iterator[Path]:
    links = (path for path in folder.rglob("*") if path.is_symlink())
    return (link for link in links if link.resolve().is_relative_to(STORE.resolve()))


def _read(folder: Path) -> dict[str, str]:
    try:
        return json.loads((folder / _RECEIPT).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
