"""Boxes, labels and affine maps, and models that do not compute what their attributes say."""

import numpy as np
import pytest
import torch
from problems import noisy_classes, random_feature_model, random_kernel_model, rng
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from advsimple import InputError, certify, fit_svm
from advsimple.kernels import RBF, Polynomial
from advsimple.margins.margins import data_margin, functional_margin, geometric_margin
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsRest

X = torch.rand(12, 2, generator=rng(4), dtype=torch.float64)


@pytest.mark.parametrize("norm", ["L2", "Linf"])
@pytest.mark.parametrize("sigma", [0.1, 1.5])
def test_a_wider_box_scales_the_radii(norm, sigma):
    model = random_kernel_model(RBF(sigma), 2, bias=0.0)
    wide = KernelClassifier(RBF(6 * sigma), 6 * model.centres.double() - 3, model.coefficients, 0)
    expected = 6 * certify(model, X, norm)
    assert torch.allclose(certify(wide, 6 * X - 3, norm, box=(-3, 3)), expected, rtol=1e-3)


def test_each_feature_may_have_its_own_range():
    model, x = LinearClassifier(torch.ones(2), -5), [[0.0, 1.0]]
    # The first feature can give only 1 of the 4 that are needed.
    box = ([-1, -9], [1, 9])
    assert float(certify(model, x, box=box)) == pytest.approx(10**0.5)
    assert float(certify(model, x, np.inf, box, eps="9/2")) == pytest.approx(3)
    with pytest.raises(InputError, match="outside the box"):
        certify(model, x, box=(-0.5, 0.5))
    with pytest.raises(InputError, match="eps must be"):
        certify(model, x, eps=-1)


def test_the_margins_read_labels_and_boxes_like_the_other_calls():
    x, y = noisy_classes(40, 2)
    names = np.where(y > 0, "yes", "no")
    model = fit_svm(x, names, RBF(1.0), 10)
    for margin in (functional_margin, geometric_margin, data_margin):
        for labels in (names, (y[:, None] > 0).long(), np.eye(2)[(y > 0).long()]):
            assert torch.equal(margin(model, x.numpy(), labels), margin(model, x, y))
    wide = KernelClassifier(RBF(255.0), 255 * model.centres, model.coefficients, model.bias)
    found = data_margin(wide, 255 * x, y, box=(0, 255))
    assert torch.allclose(found, 255 * data_margin(model, x, y), rtol=0.01, atol=0.1)


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize(
    ("step", "svc", "classes"),
    [
        (StandardScaler(), SVC(gamma=0.1), 2),
        (StandardScaler(), SVC(gamma=8), 3),
        (StandardScaler(), SVC(kernel="poly", degree=2, gamma=0.2, coef0=1), 2),
        (PCA(whiten=True), SVC(kernel="poly", gamma=0.2, coef0=1), 3),
        (PCA(1), SVC(), 2),
    ],
)
def test_a_pipeline_is_certified_closely_in_the_units_of_its_input(step, svc, classes, norm):
    scale = np.array([3.0, 1.0])
    train = scale * torch.rand(90, 2, generator=rng()).numpy()
    labels = np.digitize(train[:, 0] / 3 + train[:, 1] ** 2, [0.7, 1.1][: classes - 1])
    pipeline, x = make_pipeline(step, svc).fit(train, labels), scale * X.numpy()
    grid = torch.cartesian_prod(torch.linspace(0, 3, 151), torch.linspace(0, 1, 51)).double()
    other = torch.tensor(pipeline.predict(grid.numpy()) != pipeline.predict(x)[:, None])
    distances = torch.cdist(torch.tensor(x), grid, 2 if norm == "l2" else torch.inf)
    share = certify(pipeline, x, norm, (0, scale)) / distances.where(other, torch.inf).amin(1)
    # A narrow kernel is bounded on a ball in the features, which can lose the ratio of the scales.
    assert share.max() <= 1 and share.median() > 1 / 3


def test_a_pipeline_that_drops_features_is_certified_among_its_ties():
    train, labels = torch.rand(12, 2, generator=rng()).numpy(), np.arange(12) % 3
    # Every kernel value underflows, and with these classes every bias is 0.
    pipeline = make_pipeline(PCA(1), SVC(gamma=1e12)).fit(train, labels)
    assert not certify(pipeline, X).any()


def hooked(model):
    model.register_forward_hook(lambda _, __, scores: scores - 0.1)


def replaced_forward(model):
    forward = model.forward
    model.forward = lambda x: forward(x.flip(1))


def flipped_coefficients(model):
    model.coefficients.data.neg_()


def moved_behind_the_cache(model):
    model.centres.data += 0.1


@pytest.mark.parametrize(
    ("build", "edit"),
    [
        (lambda: random_kernel_model(RBF(0.5), 2), flipped_coefficients),
        (lambda: random_kernel_model(RBF(0.01), 2, bias=0), moved_behind_the_cache),
        (lambda: random_feature_model("rbf", 2), replaced_forward),
        (lambda: LinearClassifier(torch.ones(2), -1), hooked),
        (
            lambda: OneVsRest([random_kernel_model(Polynomial(2), 2, seed=s) for s in (0, 1)]),
            hooked,
        ),
    ],
)
def test_a_model_that_no_longer_follows_its_attributes_is_refused(build, edit):
    model = build()
    assert certify(model, X).any()
    edit(model)
    with pytest.raises(InputError, match="does not give the scores"):
        certify(model, X)


def test_a_linear_form_must_hold_away_from_the_examples_too():
    class Clipped(nn.Module):
        def linear_form(self):
            return torch.ones(2), -1.0

        def forward(self, x):
            return x.clamp(0.3, 0.7).sum(1) - 1

    with pytest.raises(InputError, match="linear_form"):
        certify(Clipped(), torch.tensor([[0.4, 0.45]]))
