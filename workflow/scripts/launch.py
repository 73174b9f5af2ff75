"""Run the script that the first argument names, without the garbage collector's start-up cost.

Importing torch creates so many lasting objects that collecting them, then and at exit, would
take a third of a short job's time.
"""

import atexit
import gc
import runpy
import sys

if __name__ == "__main__":
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
