"""A user's data set in a folder, with one subfolder of images for each class."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from advsimple.data.image_files import read_images
from advsimple.data.labelled import Labelled, Notes, ReadOptions, Source, taking_notes
from advsimple.data.sources.registry import WORDS
from advsimple.errors import InputError

READABLE = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
_UNREADABLE = {".cr2", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".svg"}
# These count as hidden. macOS adds __MACOSX to archives, and Synology's servers add @eaDir.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")


@dataclass
class Folder:
    """A folder's own images, and those of its subfolders that hold any."""

    path: Path
    files: list[Path] = field(default_factory=list)
    subfolders: dict[str, "Folder"] = field(default_factory=dict)

    def all_files(self) -> Iterator[Path]:
        yield from self.files
        for subfolder in self.subfolders.values():
            yield from subfolder.all_files()


def scan(path: Path, notes: Notes, clutter: Notes) -> Folder:
    """List the images under `path`, following links. Other files are noted as `clutter`."""
    followed: set[Path] = set()

    def visit(path: Path, above: set[Path], hidden: bool) -> Folder:
        folder, real = Folder(path), path.resolve()
        for entry in sorted(path.iterdir(), key=_in_name_order):
            skipped = hidden or entry.name[0] == "." or entry.name in _SYSTEM_FOLDERS
            if not entry.exists():
                notes["skipped as a broken link"].append(entry)
            elif entry.is_dir():
                if entry.resolve() in above or (
                    entry.is_symlink() and real / entry.name in followed
                ):
                    clutter["skipped as a link to a folder that is read already"].append(entry)
                    continue
                followed.add(real / entry.name)
                inner = visit(entry, above | {entry.resolve()}, skipped)
                if inner.files or inner.subfolders:
                    folder.subfolders[entry.name] = inner
            elif skipped:
                clutter["skipped as hidden"].append(entry)
            elif entry.suffix.lower() in READABLE | _UNREADABLE:
                folder.files.append(entry)
            else:
                note_unread(entry, clutter)
        return folder

    return visit(path, {path.resolve(), *path.resolve().parents}, hidden=False)


def _in_name_order(path: Path) -> tuple[str, ...]:
    """Windows would sort paths without regard to case, and so hold out other images."""
    return path.parts


def note_unread(file: Path, notes: Notes) -> None:
    kind = f"{file.suffix.lower()} files" if file.suffix else "files with no suffix"
    notes[f"skipped, as {kind} are not read as images"].append(file)


# The folder of each class, by its name.
Classes = dict[str, Folder]
_LAYOUT = "Arrange the images as train/CLASS/, and as test/CLASS/ if you have a test set."


def list_splits(path: Path, notes: Notes) -> dict[str, dict[Path, str]]:
    """Map each image file to its class, under "train", "test" or both."""
    if not path.is_dir():
        raise InputError(f"{path} does not exist or is not a folder.")
    # Clutter is logged, but says nothing about the images and so stays out of the data set's notes.
    with taking_notes() as clutter:
        whole = scan(path, notes, clutter)
    splits = {split: _label(classes) for split, classes in _find_splits(whole, notes).items()}
    if not all(splits.values()):
        raise InputError(f"{path} needs one subfolder of images for each class, and has none.")
    read = set().union(*splits.values())
    for file in (file for file in whole.all_files() if file not in read):
        top, *rest = file.relative_to(path).parts
        if file.suffix.lower() not in READABLE:
            note_unread(file, notes)
        else:
            place = f", under {top}/" if rest else ""
            notes[f"skipped, as it is in no class of a split that is used{place}"].append(file)
    return splits


def _find_splits(folder: Folder, notes: Notes) -> dict[str, Classes]:
    """Return the classes of "train", "test" or both, for each layout that docs/data.md lists."""
    # Archives wrap their content in a folder or two.
    while len(folder.subfolders) == 1:
        ((name, inner),) = folder.subfolders.items()
        if not inner.subfolders or split_named(name):
            break
        folder = inner
    top = _splits_first(_without_nested_copy(folder.subfolders))
    named: dict[str | None, str] = {}
    # A folder called train that holds no subfolders is a class: pictures of trains. Of several
    # candidates, the plainest name wins.
    for name in sorted((name for name in top if top[name].subfolders), key=len):
        named.setdefault(split_named(name), name)
    only_splits = all(map(split_named, top))
    train = _classes_in(top[named["train"]]) if "train" in named else {}
    if len(top) == 1 and named:
        # A name such as my_test_images may still wrap a whole data set.
        (inner,) = top.values()
        if len({split_named(name) for name in _classes_in(inner)} - {None}) > 1:
            return _find_splits(inner, notes)
    tests = {
        role: classes
        for role in ("test", "validation")
        if role in named and (classes := _classes_in(top[named[role]], train))
    }
    role = next(iter(tests), None)
    if role == "validation":
        notes[f"There is no labelled test folder, so {named[role]}/ is the test set."] = []
    test = {"test": tests[role]} if role else {}
    # Alone among other folders, a name such as freight_train is a class.
    if train and (test or only_splits or _is_plain(named["train"], "train")):
        return {"train": train} | test
    if role and only_splits and "train" not in map(split_named, top):
        return test
    rest = {name: inner for name, inner in top.items() if not role or name != named[role]}
    if role and tests[role].keys() <= rest.keys():
        return {"train": _checked(folder.path, rest)} | test
    return {"train": _checked(folder.path, top)}


def _classes_in(split: Folder, known: Collection[str] = ()) -> Classes:
    """Return a split's classes, from within any wrapping such as seg_train/seg_train/."""
    classes = _without_nested_copy(split.subfolders)
    if len(classes) == 1 and not any(name in known for name in classes):
        return _classes_in(next(iter(classes.values())), known)
    return classes


def _without_nested_copy(folders: Classes) -> Classes:
    """Drop a folder that repeats all those beside it, as when an archive is unpacked twice."""
    return {
        name: folder
        for name, folder in folders.items()
        if len(folders) < 3
        or split_named(name)
        or not folders.keys() - {name} <= folder.subfolders.keys()
    }


def _splits_first(folders: Classes) -> Classes:
    """Read CLASS/train/ and CLASS/test/ as train/CLASS/ and test/CLASS/."""
    inner = [(name, *pair) for name, each in folders.items() for pair in each.subfolders.items()]
    roles = {split_named(split) for _, split, _ in inner}
    if len(roles) < 2 or None in roles or not all(each.subfolders for each in folders.values()):
        return folders
    if len(folders) < 2 or all(map(split_named, folders)):
        return folders
    splits: Classes = {}
    for name, split, images in inner:
        splits.setdefault(split, Folder(images.path)).subfolders[name] = images
    return splits


def split_named(name: str) -> str | None:
    """Return the key of WORDS that a name such as Training, seg_test or val2017 stands for."""
    for split, words in WORDS.items():
        if re.search(f"(?<![a-z])({words})(set|data|dataset|images)?(?![a-z])", name.lower()):
            return split
    return None


def _is_plain(name: str, *roles: str) -> bool:
    return any(re.fullmatch(WORDS[role], name.lower()) for role in roles)


def _checked(path: Path, classes: Classes) -> Classes:
    """Return `classes`, but refuse folders that could be either splits or classes."""
    names, roles = ", ".join(classes), set(map(split_named, classes))
    if len(roles) > 1 and None not in roles:
        raise InputError(f"{path} holds the splits {names}, but no classes in them. {_LAYOUT}")
    for name, folder in classes.items():
        is_sorted = split_named(name) in ("test", "validation") and len(folder.subfolders) > 1
        if is_sorted or _is_plain(name, "test", "validation"):
            raise InputError(
                f"{folder.path} may be a class or a split: no training split lies beside it. "
                + _LAYOUT
            )
    inner = [set(folder.subfolders) for folder in classes.values()]
    if len(inner) > 1 and len(shared := sorted(set.intersection(*inner))) > 1:
        raise InputError(
            f"The classes of {path} may be {names}, or the subfolders that each of them has "
            f"({', '.join(shared[:5])}). {_LAYOUT}"
        )
    return classes


def _label(classes: Classes) -> dict[Path, str]:
    listing: dict[Path, str] = {}
    for name, folder in classes.items():
        files = sorted(folder.all_files(), key=_in_name_order)
        if not (readable := [file for file in files if file.suffix.lower() in READABLE]):
            raise InputError(
                f"The class {name!r} has only images that cannot be read, such as {files[0]}. "
                "Convert them to PNG or JPEG."
            )
        listing |= dict.fromkeys(readable, name)
    return listing


def read_folder(options: ReadOptions) -> Source:
    try:
        splits = list_splits(options.path, options.notes)
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read. Check its permissions.") from error
    files = [file for listing in splits.values() for file in listing]
    pixels = read_images(files, options, options.notes)
    parts = np.split(pixels, np.cumsum([len(files) for files in splits.values()])[:-1])
    return Source.of(
        {
            split: Labelled(images, np.array(list(files.values())))
            for (split, files), images in zip(splits.items(), parts, strict=True)
        }
    )
