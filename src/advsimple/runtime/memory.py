"""This process's use of memory."""

import math
import re
from pathlib import Path


def peak_bytes() -> float:
    """Return the most memory held so far, or NaN outside Linux.

    getrusage would count the parent's peak too, since that survives exec.
    """
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 if peak else math.nan
