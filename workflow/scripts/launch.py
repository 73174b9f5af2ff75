"""Run the script that the first argument names, on the library beside the workflow."""

import atexit
import gc
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    # Not through PYTHONPATH, which Snakemake clears inside conda environments.
    sys.path.insert(1, str(Path(__file__).parents[2] / "src"))
    # Importing torch creates so many lasting objects that collecting them, then and at exit,
    # would take a third of a short job's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
