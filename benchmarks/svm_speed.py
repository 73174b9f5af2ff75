"""Time and memory of the thesis's six SVMs, and of RBF SVMs with scikit-learn's bandwidth.

Without data files, it times made-up cases against libsvm: a far value, and 100 classes.
run.py fits the SVMs at full size. For a shorter run, on data files that the workflow has prepared:
python benchmarks/svm_speed.py --most 6000 mnist.safetensors cifar10.safetensors
"""

import argparse
import math
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from timeit import repeat
from unittest import mock

import numpy as np
import torch
from sklearn import svm
from sklearn.datasets import make_blobs

from advsimple.data.dataset import load_dataset
from advsimple.runtime.memory import peak_bytes
from advsimple.runtime.speed import has_fast_bytes
from advsimple.scikit.estimator import KernelSVC
from advsimple.svm.fit import MEMORY_GB


@dataclass(frozen=True)
class Problem:
    images: int
    kernel: str = "rbf"
    C: float = 10.0
    # "auto" is 1 / pixels, as in the thesis.
    gamma: str = "auto"


PROBLEMS = {
    "mnist": [
        Problem(60_000, "linear", 0.1),
        Problem(60_000, "poly", 1000),
        Problem(60_000, "rbf", 1000),
        Problem(60_000, gamma="scale"),
        # scikit-learn's defaults.
        Problem(60_000, C=1, gamma="scale"),
    ],
    "cifar10": [
        Problem(50_000, "linear", 0.1),
        Problem(50_000, "poly", 10),
        Problem(50_000, "rbf", 10),
    ],
}
SCALING = 2_000, 20_000
_SCORED = 100
_PEER_SECONDS = 300
# On one thread, the processor's time is the same figure, and other programs disturb it less.
_clock, _TIMER, _TIMER_SIGNAL = (
    (time.process_time, signal.ITIMER_PROF, signal.SIGPROF)
    if torch.get_num_threads() == 1
    else (time.perf_counter, signal.ITIMER_REAL, signal.SIGALRM)
)


@dataclass(frozen=True)
class Fit:
    images: int
    seconds: float
    peak_gb: float
    scores: np.ndarray


def compare_solvers(
    data: dict[str, Path], most: int = 60_000, patience: float = math.inf
) -> Iterator[dict[str, str]]:
    """The peer is stopped after five minutes, or after `patience` times our slower fit's time."""
    solvers = ["floats", *["integers"] * has_fast_bytes(torch.empty(0))]
    for name, path in data.items():
        sized = (replace(problem, images=min(problem.images, most)) for problem in PROBLEMS[name])
        for problem in sized:
            ours = {solver: _in_new_process(solver, path, problem) for solver in solvers}
            limit = min(_PEER_SECONDS, patience * max(fit.seconds for fit in ours.values()))
            try:
                peer = _in_new_process("intelex", path, problem, limit)
            except TimeoutError:
                peer = None
            over, seconds = ("", peer.seconds) if peer else ("over ", limit)
            gaps = [np.abs(fit.scores - peer.scores).max() for fit in ours.values()] if peer else []
            yield {
                "Data": name,
                "Kernel": problem.kernel + (", `scale`" if problem.gamma == "scale" else ""),
                "C": f"{problem.C:g}",
                "Peer (s)": f"{over}{seconds:.1f}",
                **{f"Ours, {solver} (s)": f"{fit.seconds:.1f}" for solver, fit in ours.items()},
                **{
                    f"Speed-up, {solver}": f"{over}{seconds / fit.seconds:.2f}"
                    for solver, fit in ours.items()
                },
                "Our memory (GB)": f"{max(fit.peak_gb for fit in ours.values()):.1f}",
                "Largest score gap": f"{max(gaps):.1e}" if gaps else "",
            }


def measure_scaling(data: dict[str, Path]) -> Iterator[dict[str, str]]:
    problems = [Problem(images, gamma="scale") for images in SCALING]
    for name, path in data.items():
        for solver in ("integers", "intelex"):
            small, large = (_in_new_process(solver, path, problem) for problem in problems)
            yield {
                "Data": name,
                "Images": f"{small.images:,} to {large.images:,}",
                "Solver": "intelex" if solver == "intelex" else "ours",
                "Time grows by": f"{large.seconds / small.seconds:.0f}",
                "Peak memory (GB)": f"{small.peak_gb:.1f} to {large.peak_gb:.1f}",
            }


def compare_awkward_cases() -> Iterator[dict[str, str]]:
    """Time `KernelSVC` and scikit-learn's `SVC` at their defaults, each by the best of five."""
    x = np.random.default_rng(0).normal(size=(1000, 784)).astype(np.float32)
    y, x[0, 5] = x[:, 0] * x[:, 1] + x[:, 2] > 0, -9999
    cases = {"One value of -9999": (x, y, "rbf")}
    for spread, name in ((1, "apart"), (6, "overlapping")):
        x, y = make_blobs(2000, 20, centers=100, cluster_std=spread, random_state=0)
        cases[f"100 classes, {name}"] = x, y, "rbf"
    x, y, _ = cases["100 classes, apart"]
    cases["100 classes, apart, with the linear kernel"] = x, y, "linear"
    for name, (x, y, kernel) in cases.items():
        ours, peer = (
            min(repeat(partial(machine.fit, x, y), timer=_clock, number=1))
            for machine in (KernelSVC(kernel=kernel, device="cpu"), svm.SVC(kernel=kernel))
        )
        yield {
            "Case": name,
            "Shape": "{:,} x {}".format(*x.shape),
            "libsvm (s)": f"{peer:.2f}",
            "Ours (s)": f"{ours:.2f}",
            "Ours / libsvm": f"{ours / peer:.1f}",
        }


def _in_new_process(solver: str, path: Path, problem: Problem, limit: float = math.inf) -> Fit:
    context = get_context("spawn")
    results, sender = context.Pipe(duplex=False)
    process = context.Process(target=_fit, args=(solver, path, problem, limit, sender))
    process.start()
    sender.close()
    with suppress(EOFError):
        return results.recv()
    process.join()
    if process.exitcode == -_TIMER_SIGNAL:
        raise TimeoutError
    raise RuntimeError(f"{solver} ended with status {process.exitcode} on {problem}")


def _fit(solver: str, path: Path, problem: Problem, limit: float, results: Connection) -> None:
    dataset = load_dataset(path)
    train, test = dataset.train[: problem.images], dataset.test[:_SCORED]
    x, y = train.images().flatten(1).numpy(), train.signs().numpy()
    if solver == "intelex":
        from sklearnex.svm import SVC

        machine = SVC(cache_size=1000 * MEMORY_GB, n_jobs=torch.get_num_threads())
    else:
        machine = KernelSVC(device="cpu")
        # A first fit loads the compiled code, as the peer's import does.
        machine.fit(np.eye(2, dtype=np.float32), [0, 1])
    if solver == "floats":
        mock.patch("advsimple.svm.gram.has_fast_bytes", lambda points: False).start()
    machine.set_params(kernel=problem.kernel, C=problem.C, gamma=problem.gamma, degree=2, coef0=1)
    # The timer's signal ends this process, even inside the peer's compiled code.
    signal.setitimer(_TIMER, limit if math.isfinite(limit) else 0)
    started = _clock()
    machine.fit(x, y)
    seconds, peak_gb = _clock() - started, peak_bytes() / 1e9
    signal.setitimer(_TIMER, 0)
    scores = machine.decision_function(test.images().flatten(1).numpy())
    results.send(Fit(len(x), seconds, peak_gb, scores))


if __name__ == "__main__":
    from run import print_table

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="named after their data sets")
    parser.add_argument("--most", type=int, default=60_000, help="images in any fit")
    parser.add_argument(
        "--patience", type=float, default=math.inf, help="times our time, for the peer"
    )
    given = parser.parse_args()
    if data := {path.stem: path for path in given.files}:
        rows = compare_solvers(data, given.most, given.patience)
        print_table("SVMs against scikit-learn-intelex", rows)
    else:
        print_table("Awkward cases against libsvm", compare_awkward_cases())
