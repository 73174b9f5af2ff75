"""The `advsimple` command."""

import argparse
import shutil
import stat
import sys
from pathlib import Path

from advsimple import __version__
from advsimple.pipeline.plan.store import STORE, title_of, unused

_PACKAGE = Path(__file__).parent
_WORKFLOW = ("Snakefile", "config", "envs", "profiles", "workflow")
# A wheel keeps the workflow's files in this folder of the package. A checkout has them at its top.
_PACKED = "_workflow"


def lay_out(folder: Path) -> None:
    """Copy the workflow, with the library that it runs, so that upgrades do not change the copy."""
    source = _PACKAGE / _PACKED if (_PACKAGE / _PACKED).is_dir() else _PACKAGE.parents[1]
    parts = {folder / name: source / name for name in _WORKFLOW}
    parts[folder / "src" / "advsimple"] = _PACKAGE
    for target in parts:
        if target.exists():
            raise FileExistsError(f"{target} exists already. Choose another folder.")
    # A folder's own README and config are kept.
    starters = (name for name in ("README.md", "study.yaml") if not (folder / name).exists())
    parts |= {folder / name: _PACKAGE / "starter" / name for name in starters}
    folder.mkdir(parents=True, exist_ok=True)
    for target, origin in parts.items():
        if origin.is_dir():
            shutil.copytree(origin, target, ignore=shutil.ignore_patterns("__pycache__", _PACKED))
        else:
            shutil.copy(origin, target)
        # A read-only install would otherwise give a read-only study.
        for path in (target, *target.rglob("*")):
            path.chmod(path.stat().st_mode | stat.S_IWUSR)


def init(given: argparse.Namespace) -> None:
    folder = given.folder.expanduser()
    lay_out(folder)
    print(f"The workflow is in {folder}. Go there and run: snakemake --cores 2 all")


def clean(given: argparse.Namespace) -> None:
    if not STORE.is_dir():
        raise FileNotFoundError(f"there is no {STORE} here. Run this in the study's folder.")
    total, results = 0.0, unused()
    for folder in results:
        total += (megabytes := sum(file.stat().st_size for file in folder.iterdir()) / 1e6)
        print(f"{megabytes:8.1f} MB  {folder}  {title_of(folder)}")
        if given.delete:
            shutil.rmtree(folder)
    ending = "Removed." if given.delete else "Add --delete to remove them."
    print(f"{len(results)} unused results, {total:.1f} MB. {ending if results else ''}".strip())


def main() -> None:
    parser = argparse.ArgumentParser(prog="advsimple")
    parser.add_argument("--version", action="version", version=f"advsimple {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    laying_out = commands.add_parser("init", help="lay the workflow out in a folder")
    laying_out.add_argument("folder", type=Path)
    cleaning = commands.add_parser("clean", help="list the stored results that no run uses")
    cleaning.add_argument("--delete", action="store_true", help="remove them too")
    given = parser.parse_args()
    try:
        {"init": init, "clean": clean}[given.command](given)
    except OSError as error:
        sys.exit(f"advsimple: {error}")
