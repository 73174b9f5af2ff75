"""Which files of a user's folder belong to which split and class. Every other file is noted."""

import logging
from collections.abc import Iterator
from pathlib import Path

from advsimple.data.notes import Notes
from advsimple.data.splits import split_named
from advsimple.errors import InputError

_IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
log = logging.getLogger("advsimple")


def list_splits(folder: Path, notes: Notes) -> list[dict[Path, str]]:
    """Map each image file to its class: for training, then for testing if there is such a split."""
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist or is not a folder.")
    splits = _find_splits(folder)
    if splits != [folder]:
        used = " and ".join(f"{split.name}/" for split in splits)
        for entry in sorted(set(folder.iterdir()) - set(splits)):
            for file in _files(entry, _enclosing(folder), notes):
                place = f"{entry.name}/ is" if entry.is_dir() else "loose files are"
                notes[f"skipped, as {place} outside {used}"].append(file)
    listings = [_list_classes(split, notes) for split in splits]
    seen = set()
    for file in (file for listing in listings for file in listing):
        if (target := file.resolve()) in seen:
            notes["read twice through a link, so it may be trained and tested on"].append(file)
        seen.add(target)
    return listings


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")


def _find_splits(folder: Path) -> list[Path]:
    subfolders = _subfolders(folder)
    roles = {path: split_named(path.name) for path in subfolders}
    are_all_splits = None not in roles.values()
    if are_all_splits and len(set(roles.values())) > 1 and not any(map(_subfolders, subfolders)):
        raise InputError(
            f"{folder} holds the splits {', '.join(path.name for path in subfolders)}, but they "
            "have no subfolders. Give each split one subfolder of images for each class."
        )
    # A folder called train that holds no subfolders is a class: pictures of trains. Of several
    # candidates, the plainest name wins.
    named: dict[str | None, Path] = {}
    for path in sorted(filter(_subfolders, subfolders), key=lambda path: len(path.name)):
        named.setdefault(roles[path], path)
    train, test = named.get("train"), named.get("test", named.get("validation"))
    if train and test:
        if "test" not in named:
            log.warning(
                "%s has no labelled test folder, so %s/ is the test set.", folder, test.name
            )
        return [train, test]
    # Alone among other folders, a name such as freight_train is a class.
    if train and (train.name.lower() in ("train", "training") or are_all_splits):
        return [train]
    if test:
        log.warning("%s is read as a class: no training folder lies beside it.", test)
    inner = [{path.name for path in _subfolders(subfolder)} for subfolder in subfolders]
    if len(inner) > 1 and (shared := set.intersection(*inner)):
        log.warning(
            "The classes are read as %s, though each has a subfolder %s. If they are not the "
            "classes, arrange the images as train/CLASS/ and test/CLASS/.",
            ", ".join(path.name for path in subfolders),
            min(shared),
        )
    return [folder]


def _list_classes(folder: Path, notes: Notes) -> dict[Path, str]:
    listing: dict[Path, str] = {}
    for entry in sorted(folder.iterdir()):
        count = len(listing)
        for file in _files(entry, _enclosing(folder), notes):
            if any(part[0] == "." for part in file.relative_to(folder).parts):
                notes["skipped as hidden"].append(file)
            elif file == entry:
                notes["skipped, as it is in no class's folder"].append(file)
            elif file.suffix.lower() not in _IMAGE_SUFFIXES:
                kind = f"{file.suffix.lower()} files" if file.suffix else "files with no suffix"
                notes[f"skipped, as {kind} are not read as images"].append(file)
            else:
                listing[file] = entry.name
        if len(listing) == count and entry.is_dir() and entry.name[0] != ".":
            log.warning("%s holds no images, so it is not a class.", entry)
    if not listing:
        raise InputError(f"{folder} needs one subfolder of images for each class, and has none.")
    return listing


def _enclosing(folder: Path) -> set[Path]:
    return {folder.resolve(), *folder.resolve().parents}


def _files(path: Path, visited: set[Path], notes: Notes) -> Iterator[Path]:
    """Yield the files at or under `path` in sorted order, following links to each folder once."""
    if not path.exists():
        notes["skipped as a broken link"].append(path)
    elif not path.is_dir():
        yield path
    elif (target := path.resolve()) in visited:
        notes["skipped as a link to a folder that is read already"].append(path)
    else:
        visited.add(target)
        for entry in sorted(path.iterdir()):
            yield from _files(entry, visited, notes)
