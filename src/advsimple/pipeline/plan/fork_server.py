"""The server that `fork_client` describes. Import it only where processes can fork."""

import gc
import importlib
import json
import logging
import os
import socket
import socketserver
import sys
import threading

from advsimple.pipeline.plan.fork_client import ACCEPTED, SOCKET

# The first jobs run by themselves, since a run of so few jobs would not repay the loading.
_COLD_JOBS = 3
_RUNNER = "advsimple.pipeline.plan.run"
_LOADED = (
    _RUNNER,
    "advsimple.pipeline.jobs.robustness",
    "advsimple.pipeline.jobs.training",
    "advsimple.reporting.style",
    "advsimple.svm.fit",
    "fontTools.subset",
    "matplotlib.backends.backend_pdf",
    "numba",
    "pyarrow.pandas_compat",
    "scipy.stats",
)


def serve() -> None:
    with _Server(os.environ[SOCKET], _Fork) as server:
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
            # torch loads its compiler for the first optimizer, and numba for the first function.
            torch, numba = sys.modules["torch"], sys.modules["numba"]
            torch.optim.SGD([torch.zeros(1)])
            numba.njit(lambda: 0)()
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
        self.wfile.write(ACCEPTED)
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
