# What each kind of job asks of a cluster, and its conda environment.

import shutil

_ON_GPU = CONFIG["device"] != "cpu"
# Cluster plugins take either a count or a gres string, and pass over an empty one.
GPUS = int(_ON_GPU and not CONFIG["gres"])
GRES = CONFIG["gres"] if _ON_GPU and CONFIG["gres"] else ""

ENVIRONMENT = str(ROOT / "envs" / "cpu.yaml")
_NEEDS_CUDA = CONFIG["device"] == "cuda" or (_ON_GPU and (GRES or shutil.which("nvidia-smi")))
TORCH_ENVIRONMENT = str(ROOT / "envs" / "cuda.yaml") if _NEEDS_CUDA else ENVIRONMENT


def memory(kind):
    """Return a kind's memory in MB, which doubles with each retry."""
    first = CONFIG["resources"][kind]["mem_mb"] or round(1000 * (CONFIG["memory_gb"] + 2))
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def minutes(kind):
    return CONFIG["resources"][kind]["runtime"]
