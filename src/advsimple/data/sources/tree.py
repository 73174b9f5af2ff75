"""The image files under a user's folder, without the clutter that archives and systems add."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from advsimple.data.notes import Notes

READABLE = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
_UNREADABLE = {".cr2", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".svg"}
# Hidden in all but name: macOS adds the first to archives, and Synology's servers the second.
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


def scan(path: Path, notes: Notes) -> Folder:
    """List `path` through its links. Every file that is left out is noted."""
    followed: set[Path] = set()

    def visit(path: Path, above: set[Path], hidden: bool) -> Folder:
        folder, real = Folder(path), path.resolve()
        for entry in sorted(path.iterdir()):
            skipped = hidden or entry.name[0] == "." or entry.name in _SYSTEM_FOLDERS
            if not entry.exists():
                notes["skipped as a broken link"].append(entry)
            elif entry.is_dir():
                if entry.resolve() in above or (
                    entry.is_symlink() and real / entry.name in followed
                ):
                    notes["skipped as a link to a folder that is read already"].append(entry)
                    continue
                followed.add(real / entry.name)
                inner = visit(entry, above | {entry.resolve()}, skipped)
                if inner.files or inner.subfolders:
                    folder.subfolders[entry.name] = inner
            elif skipped:
                notes["skipped as hidden"].append(entry)
            elif entry.suffix.lower() in READABLE | _UNREADABLE:
                folder.files.append(entry)
            else:
                note_unread(entry, notes)
        return folder

    return visit(path, {path.resolve(), *path.resolve().parents}, hidden=False)


def note_unread(file: Path, notes: Notes) -> None:
    kind = f"{file.suffix.lower()} files" if file.suffix else "files with no suffix"
    notes[f"skipped, as {kind} are not read as images"].append(file)
