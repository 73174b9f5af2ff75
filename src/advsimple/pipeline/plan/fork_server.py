"""Short jobs, forked from a process that has loaded torch and matplotlib already.

Loading those takes longer than most of a small preset's jobs. The process that the scheduler starts
hands over its arguments and its output, waits, and takes the fork with it if it is killed. Where
there is no such server, as on a cluster's nodes, it runs the job itself.
"""

import atexit
import gc
import importlib
import json
import logging
import os
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

# The variable that tells a job where its run's server listens.
_SOCKET = "ADVSIMPLE_SERVER"
# A run of no more jobs than this would not repay the loading.
_COLD_JOBS = 3
_RUNNER = "advsimple.pipeline.plan.run"
_LOADED = _RUNNER, "advsimple.pipeline.jobs.certified", "advsimple.reporting.style", "scipy.stats"
# Libraries read these once, as they load.
_THREADS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"
_ACCEPTED = b"accepted\n"


def start_server(entry_point: Path) -> None:
    """Serve this process's jobs until it ends. Only on Linux is it safe to fork these libraries."""
    if sys.platform == "linux":
        atexit.register((folder := TemporaryDirectory(prefix="advsimple-")).cleanup)
        os.environ[_SOCKET] = str(Path(folder.name, "socket"))
        subprocess.Popen(
            [sys.executable, entry_point, "serve"],
            env=os.environ | dict.fromkeys(_THREADS, "1"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def hand_over(arguments: list[str]) -> int | str | None:
    """Return the job's exit status, or None if no server takes it."""
    if _SOCKET not in os.environ or os.environ.get(_THREADS[0]) != "1":
        return None
    request = [sys.prefix, str(Path.cwd()), dict(os.environ), arguments]
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as answers:
        try:
            server.connect(os.environ[_SOCKET])
            socket.send_fds(server, [b" "], [1, 2])
            server.sendall(json.dumps(request).encode() + b"\n")
            if answers.readline() != _ACCEPTED:
                return None
        except OSError:
            return None
        status = answers.readline()
        return int(status) if status else "The job was killed. It may have run out of memory."


def serve() -> None:
    with _Server(os.environ[_SOCKET], _Fork) as server:
        server.serve_forever()


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = max_children = 1024
    block_on_close = False
    _requests, _parent = 0, os.getppid()

    def verify_request(self, request: object, client_address: object) -> bool:
        self._requests += 1
        if self._requests == _COLD_JOBS + 1:
            for name in _LOADED:
                importlib.import_module(name)
            # The first optimizer makes torch load its compiler.
            torch = sys.modules["torch"]
            torch.optim.SGD([torch.zeros(1)])
            gc.freeze()
        return self._requests > _COLD_JOBS

    def service_actions(self) -> None:
        super().service_actions()
        if os.getppid() != self._parent:
            sys.exit()


class _Fork(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        _, outputs, _, _ = socket.recv_fds(self.connection, 1, 2)
        prefix, folder, environment, arguments = json.loads(self.rfile.readline())
        # With conda, a job may have another Python.
        if prefix != sys.prefix:
            return
        for number, output in enumerate(outputs, 1):
            os.dup2(output, number)
        os.chdir(folder)
        os.environ.update(environment)
        self.wfile.write(_ACCEPTED)
        threading.Thread(target=self._end_with_client, daemon=True).start()
        status = 0
        try:
            sys.modules[_RUNNER].main(*arguments)
        except SystemExit as stop:
            status = int(bool(stop.code))
        logging.shutdown()
        sys.stdout.flush()
        self.wfile.write(b"%d\n" % status)

    def _end_with_client(self) -> None:
        self.connection.recv(1)
        os._exit(1)
