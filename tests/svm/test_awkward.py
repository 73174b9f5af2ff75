"""Far points, many classes, and nowhere to keep compiled code. benchmarks/ has their times."""

import numba
import numpy as np
import pytest
import torch
from problems import noisy_classes
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

from advsimple import KernelSVC, fit_svm
from advsimple.kernels import RBF, Laplace
from advsimple.svm import steps
from advsimple.svm.gram import bands_of


@pytest.mark.parametrize("kernel", [RBF(1.0), Laplace(1.0)])
@pytest.mark.parametrize("far", [[-9999], [1e9], [-9999] * 20 + [300, 1e6]])
def test_far_points_get_bands_of_their_own_and_the_exact_solution(kernel, far):
    x, y = noisy_classes(150, 4)
    assert not bands_of(x).any() and not bands_of(0 * x).any()
    x[: len(far), 2] = torch.tensor(far)
    assert bands_of(x).nonzero()[:, 0].tolist() == list(range(len(far)))
    values = (-((x.double()[:, None] - x[None]).norm(dim=2) ** kernel.power)).exp()
    peer = SVC(C=3, kernel="precomputed", tol=1e-6).fit(values, y)
    model = fit_svm(x, y, kernel, C=3)
    assert model.report["converged"]
    assert model(x).numpy() == pytest.approx(peer.decision_function(values), abs=1e-2)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_classes_need_no_rounds_and_each_gets_libsvms_solution(kernel):
    x, y = make_blobs(240, 30, centers=20, cluster_std=4, random_state=0)
    x, weights = x.astype(np.float32) + 5, 1 + np.arange(240) % 3
    ours = KernelSVC(kernel=kernel).fit(x, y, weights)
    assert not ours.n_iter_.any() and ours.fit_status_ == 0
    for label, scores in enumerate(ours.decision_function(x).T):
        peer = SVC(kernel=kernel, tol=1e-6).fit(x, y == label, weights)
        assert scores == pytest.approx(peer.decision_function(x), abs=1e-2)


@pytest.mark.parametrize("error", [RuntimeError("no locator available"), OSError("disk full")])
def test_a_fit_goes_on_if_its_compiled_code_cannot_be_kept(error, monkeypatch):
    compiled = steps._compiled_descend(4)

    def njit(types, cache=False, **options):
        if cache:
            raise error
        return lambda function: compiled

    monkeypatch.setattr(numba, "njit", njit)
    monkeypatch.setattr(steps, "_compiled_descend", steps._compiled_descend.__wrapped__)
    assert fit_svm(*noisy_classes(30), RBF(1.0)).report["converged"]
