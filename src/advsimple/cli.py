"""The `advsimple` command."""

import argparse
import shutil
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent
_WORKFLOW = ("Snakefile", "config", "envs", "workflow")
# Where a wheel keeps those; in a checkout they lie at the top.
_PACKED = "_workflow"


def lay_out(folder: Path) -> None:
    """Copy the workflow, with the library that it runs, so that upgrades leave it as it is."""
    source = _PACKAGE / _PACKED if (_PACKAGE / _PACKED).is_dir() else _PACKAGE.parents[1]
    parts = {folder / name: source / name for name in _WORKFLOW}
    parts[folder / "src" / "advsimple"] = _PACKAGE
    for target in parts:
        if target.exists():
            raise FileExistsError(f"{target} exists already. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for target, origin in parts.items():
        if origin.is_dir():
            shutil.copytree(origin, target, ignore=shutil.ignore_patterns("__pycache__", _PACKED))
        else:
            shutil.copy(origin, target)


def main() -> None:
    parser = argparse.ArgumentParser(prog="advsimple")
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="lay the workflow out in a folder")
    init.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.expanduser()
    try:
        lay_out(folder)
    except OSError as error:
        sys.exit(f"advsimple: {error}")
    print(f"The workflow is in {folder}. Go there and run: snakemake --cores 2 all")
