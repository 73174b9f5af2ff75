"""What every script shares: its command line, its log and its way of failing."""

import argparse
import hashlib
import json
import logging
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advsimple.errors import InputError
from advsimple.memory import peak_bytes


@dataclass(frozen=True)
class Job:
    name: str
    inputs: list[Path]
    outputs: list[Path]
    settings: dict[str, Any]
    code: str
    # Where and how the job runs. Unlike `settings`, a change here reruns nothing.
    site: dict[str, Any]

    @property
    def provenance(self) -> dict[str, Any]:
        return {"settings": self.settings, "code": self.code}

    @property
    def key(self) -> str:
        """Identify the job's settings, code and inputs, so that it resumes only its own work."""
        digest = hashlib.sha256(json.dumps(self.provenance, sort_keys=True).encode())
        for path in self.inputs:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def run(main: Callable[[Job], None]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--inputs", nargs="*", type=Path, default=[])
    parser.add_argument("--outputs", nargs="+", type=Path, required=True)
    parser.add_argument("--settings", type=json.loads, default={})
    parser.add_argument("--site", type=json.loads, default=os.environ.get("ADVSIMPLE_SITE", "{}"))
    parser.add_argument("--code", default="")
    parser.add_argument("--log", type=Path, required=True)
    given = parser.parse_args()
    name = "/".join(given.log.with_suffix("").parts[3:]) or given.log.stem
    job = Job(name, given.inputs, given.outputs, given.settings, given.code, given.site)

    log_file = logging.FileHandler(given.log, encoding="utf-8")
    log_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    console = logging.StreamHandler()
    console.setFormatter(logging.Formatter(f"[{name}] %(message)s"))
    logging.basicConfig(handlers=[log_file, console])
    logging.captureWarnings(True)
    log = logging.getLogger("advsimple")
    log.setLevel(logging.INFO)
    try:
        main(job)
    except (InputError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception:
        log.exception("Unexpected failure")
        sys.exit(1)
    # Snakemake's benchmark takes a sample only now and then, and misses short peaks.
    if (peak := peak_bytes()) > 0:
        console.setLevel(logging.WARNING)
        log.info("Done: %.0f s of CPU, %d MB at peak", time.process_time(), peak / 1e6)
