"""What a running job knows of itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advsimple.options import Options
from advsimple.pipeline.config.execution import Execution


@dataclass(frozen=True)
class JobContext:
    key: str
    code: str
    # Where it may keep partial work, which holds only for this version of its inputs.
    folder: Path
    inputs: str
    execution: Execution

    def provenance(self, options: Options) -> dict[str, Any]:
        return {"settings": options.model_dump(mode="json"), "code": self.code, "key": self.key}
