"""What a running job knows of itself."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advsimple.options import Options
from advsimple.pipeline.config.execution import Execution


@dataclass(frozen=True)
class JobContext:
    key: str
    # The hash of its code.
    code: str
    # Where it may keep partial work.
    folder: Path
    # The hash of its inputs' content. A forced rerun can change that under the same key.
    inputs: str
    execution: Execution
    # Returns the hash of each file that a user's code has read so far.
    files_read: Callable[[], dict[str, str]] = dict

    def provenance(self, options: Options) -> dict[str, Any]:
        """Return the facts that the header of each of its results must hold."""
        facts = {"code": self.code, "key": self.key, "inputs": self.inputs}
        return facts | {
            "settings": options.model_dump(mode="json"),
            "files_read": self.files_read(),
        }
