"""Short jobs, forked from a process that has loaded torch and matplotlib already.

Loading the libraries takes longer than most of a small preset's jobs. So the process that Snakemake
starts is only a client: it hands its arguments and output streams to the server, and waits. If the
client is killed, the fork ends too. With no server, as on a cluster's nodes, the client runs the
job itself.
"""

import json
import os
import socket
import sys
from pathlib import Path

# The variable that tells a job where its run's server listens.
SOCKET = "ADVSIMPLE_SERVER"
ACCEPTED = b"accepted\n"
# Libraries read these once, as they load.
_THREADS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"


def start_server(entry_point: Path) -> None:
    """Serve this process's jobs until it ends. Only on Linux is it safe to fork these libraries."""
    # Every job imports this module, and should not wait for these.
    import atexit
    import subprocess
    from tempfile import TemporaryDirectory

    if sys.platform == "linux":
        atexit.register((folder := TemporaryDirectory(prefix="advsimple-")).cleanup)
        os.environ[SOCKET] = str(Path(folder.name, "socket"))
        subprocess.Popen(
            [sys.executable, entry_point, "serve"],
            env=os.environ | dict.fromkeys(_THREADS, "1"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def hand_over(arguments: list[str]) -> int | str | None:
    """Return the job's exit status, or None if no server takes it."""
    if SOCKET not in os.environ or os.environ.get(_THREADS[0]) != "1":
        return None
    request = [sys.prefix, str(Path.cwd()), dict(os.environ), arguments]
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as answers:
        try:
            server.connect(os.environ[SOCKET])
            socket.send_fds(server, [b" "], [1, 2])
            server.sendall(json.dumps(request).encode() + b"\n")
            if answers.readline() != ACCEPTED:
                return None
        except OSError:
            return None
        status = answers.readline()
        return int(status) if status else "The job was killed. It may have run out of memory."
