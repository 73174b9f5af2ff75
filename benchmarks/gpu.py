"""The heavy stages on a GPU, from MNIST alone. Without one, they run small at a GPU's sizes."""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import torch
from attack_strength import TwoLogits, autoattack
from gpu_sizes import as_on_gpu
from waits import counting_waits

from advsimple import certify, evaluate, fit_robust, fit_svm
from advsimple.data.prepare import prepare_dataset
from advsimple.kernels import RBF

Result = TypeVar("Result")
_EPS, _C, _SIGMA, _BATCH = 2.0, 1000.0, 28.0, 256


def measure_gpu(data_dir: Path, attacked: int | None) -> Iterator[dict[str, str]]:
    warnings.simplefilter("ignore")
    real = torch.cuda.is_available()
    device = torch.device("cuda" if real else "cpu")
    size, centres, epochs, compared = (60_000, 3000, 4, 1000) if real else (4000, 100, 8, 20)
    if real:
        tests = Path(__file__).parents[1] / "tests" / "test_cuda.py"
        status = subprocess.run([sys.executable, "-m", "pytest", "-q", tests], stdout=sys.stderr)
        yield _row(
            f"CUDA tests, {torch.cuda.get_device_name()}",
            note="failed" if status.returncode else "passed",
        )
    data = prepare_dataset("mnist", data_dir=data_dir)
    train, test = (
        data.train[:size].to(device),
        data.test[: attacked or (10_000 if real else 500)].to(device),
    )
    x, y, test_x, test_y = train.images(), train.signs(), test.images(), test.signs()

    with nullcontext() if real else as_on_gpu():
        svm, seconds, waits = _measured(lambda: fit_svm(x, y, RBF(_SIGMA), _C, device=device))
        note = f"{svm.report['rounds']} rounds{_solver_peer(x, y, seconds) if real else ''}"
        yield _row(f"RBF SVM, C = {_C:g}, {size:,} images", seconds, waits, note)

        fit = partial(fit_robust, x, y, _EPS, centres=centres, epochs=epochs, device=device)
        model, seconds, waits = _measured(fit)
        with counting_waits() as halved:
            fit(batch_size=_BATCH // 2)
        note = f"{halved.total()} waits with twice the steps"
        yield _row(f"{centres:,} centres, {epochs * (size // _BATCH)} steps", seconds, waits, note)

        radii, seconds, waits = _measured(lambda: certify(model, test_x))
        proven = ((radii > _EPS) & (model(test_x) * test_y > 0)).double().mean()
        yield _row(
            f"Certifying them, {len(test):,} images", seconds, waits, f"{proven:.1%} certified"
        )

        result, seconds, waits = _measured(lambda: evaluate(model, test_x, test_y, eps=_EPS))
        yield _row(
            f"Attacking them, {len(test):,} images",
            seconds,
            waits,
            f"{result.robust_accuracy:.1%} robust",
        )

        few_x, few_y = test_x[:compared], test_y[:compared]
        result, seconds, waits = _measured(lambda: evaluate(svm, few_x, few_y, eps=_EPS))
    note = f"{result.robust_accuracy:.1%} robust"
    if find_spec("pyautoattack"):
        found, theirs = _timed(lambda: autoattack(TwoLogits(svm), few_x, (few_y > 0).long(), _EPS))
        left = (svm(found) * few_y > 0).double().mean()
        note += f"; AutoAttack leaves {left:.1%} in {theirs / seconds:.1f} times as long"
    yield _row(f"Attacking the SVM, {len(few_x):,} images", seconds, waits, note)


def _solver_peer(x: torch.Tensor, y: torch.Tensor, ours: float) -> str:
    name = next((name for name in ("cuml", "thundersvm") if find_spec(name)), None)
    if name is None:
        return "; neither cuML nor ThunderSVM is installed"
    fit: Callable[[], Any] = partial(fit_svm, x, y, RBF(_SIGMA), _C, solver="thundersvm")
    if name == "cuml":
        from cuml.svm import SVC

        machine = SVC(C=_C, gamma=_SIGMA**-2, cache_size=8000)
        fit = partial(machine.fit, x.flatten(1).cpu().numpy(), y.cpu().numpy())
    return f"; {name} takes {_timed(fit)[1] / ours:.1f} times as long"


def _measured(run: Callable[[], Result]) -> tuple[Result, float, int]:
    """Counting slows each call down, so on a GPU the time is from a second run."""
    with counting_waits() as waits:
        result, seconds = _timed(run)
    return result, _timed(run)[1] if torch.cuda.is_available() else seconds, waits.total()


def _timed(run: Callable[[], Result]) -> tuple[Result, float]:
    started = time.perf_counter()
    result = run()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def _row(
    stage: str, seconds: float | None = None, waits: int | None = None, note: str = ""
) -> dict[str, str]:
    return {
        "Stage": stage,
        "Seconds": "" if seconds is None else f"{seconds:.1f}",
        "Waits": "" if waits is None else f"{waits:,}",
        "Result": note,
    }
