"""Warnings about files that a reader skipped or converted, one for each reason."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# From a reason, which continues "3 files: ...", to the files that it holds for.
Notes = defaultdict[str, list[Path]]


@contextmanager
def taking_notes() -> Iterator[Notes]:
    """Log the notes as warnings at the end, also of a failed block, which they may explain."""
    notes: Notes = defaultdict(list)
    try:
        yield notes
    finally:
        for reason, files in notes.items():
            count = "1 file," if len(files) == 1 else f"{len(files):,} files, such as"
            logging.getLogger("advsimple").warning("%s %s: %s.", count, files[0], reason)
