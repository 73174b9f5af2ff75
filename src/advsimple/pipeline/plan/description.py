"""What the plan tells the process that runs a job."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.store import Result


class JobDescription(BaseModel):
    title: str
    # The run's folder under results/.
    home: Path
    # As `advsimple.module:function`.
    function: str
    # The options' class, written the same way, and their JSON.
    options: tuple[str, str]
    # Paths, or lists and mappings of them, by the names of the function's parameters.
    inputs: dict[str, Any] = {}
    outputs: dict[str, Path]
    # None for the job that updates the run's folder, which has no key.
    result: Result | None = None
    code: str = ""
    # The hash that each file had when the key was made.
    contents: dict[Path, str] = {}
    runs_user_code: bool = False
    execution: Execution = Execution()
    # Whether to make the result again, even if the store has it.
    forced: bool = False
