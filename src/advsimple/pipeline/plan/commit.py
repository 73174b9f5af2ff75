"""Which version of the code is running."""

import shutil
import subprocess

from advsimple import __version__
from advsimple.pipeline.plan.keys import PACKAGE


def current_commit() -> str:
    """Return the checkout's commit, or outside a checkout the package's version."""
    if not ((PACKAGE.parents[1] / ".git").exists() and shutil.which("git")):
        return f"version {__version__}"

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(PACKAGE.parents[1]), *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    edited = git("status", "--porcelain", "--", "src", "config", "workflow")
    return f"commit {git('rev-parse', '--short', 'HEAD') or 'unknown'}" + ", edited" * bool(edited)
