import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

from advsimple import InputError, KernelSVC, certify, load_model, save_model
from advsimple.margins.certify import NoCertificate
from advsimple.models.scikit.convert import from_sklearn

NAMES = np.array(["pear", "apple", "fig", "lime"])
AXIS = np.linspace(-3, 3, 61)
GRID = np.stack(np.meshgrid(AXIS, AXIS), -1).reshape(-1, 2)
ESTIMATORS = [
    SVC(C=10),
    SVC(gamma=5.0, break_ties=True),
    SVC(kernel="linear"),
    SVC(kernel="poly", degree=2, gamma="auto", coef0=-0.5),
    NuSVC(nu=0.3, decision_function_shape="ovo"),
    LinearSVC(),
    LinearSVC(fit_intercept=False),
    LogisticRegression(),
    KernelSVC(C=10),
]


def blobs(classes, dtype=np.float64):
    generator, y = np.random.default_rng(0), np.arange(80) % classes
    x = generator.normal(size=(classes, 2))[y] + 0.7 * generator.normal(size=(80, 2))
    return x.astype(dtype), NAMES[y]


def verdicts(converted, x, fast=False):
    points = converted.features(x)
    scores = converted.model.fast_scores(points) if fast else converted.model(points)
    if scores.ndim == 1:
        assert scores.all()
        return converted.classes[(scores > 0).long()]
    assert ((scores == scores.amax(1, keepdim=True)).sum(1) == 1).all()
    return converted.classes[scores.argmax(1)]


@pytest.mark.filterwarnings("ignore:.*no class beats all")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
@pytest.mark.parametrize(
    ("classes", "dtype", "layout"),
    [(2, np.float32, np.asarray), (2, float, sparse.csr_matrix), (4, np.float32, np.asarray)],
)
def test_verdicts_and_radii_hold_for_predict(estimator, classes, dtype, layout):
    x, y = blobs(classes, dtype)
    estimator, grid = clone(estimator).fit(layout(x), y), GRID.astype(dtype)
    converted, expected = from_sklearn(estimator), estimator.predict(grid)
    assert (verdicts(converted, grid) == expected).all()
    # The formula alone agrees too, away from exact ties such as the origin.
    moved = GRID + np.array([1e-3, 2e-3])
    assert (verdicts(converted, moved, fast=True) == estimator.predict(moved)).all()
    other = expected[None] != estimator.predict(x)[:, None]
    for norm, order in (("l2", 2), ("linf", np.inf)):
        nearest = np.where(other, np.linalg.norm(x[:, None] - grid, order, 2), np.inf).min(1)
        share = certify(estimator, layout(x), norm, box=False).numpy() / nearest
        assert share.max() <= 1 and np.median(share) > 0.1


@pytest.mark.parametrize("estimator", [*ESTIMATORS, SVC(gamma=1e4)], ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_ties_go_as_in_predict(estimator, classes):
    x = np.repeat([[1.0, 0], [-1, 0], [0, 1], [0, -1]][:classes], 2, 0)
    estimator = clone(estimator).fit(x, np.repeat(NAMES[:classes], 2))
    assert (verdicts(from_sklearn(estimator), GRID) == estimator.predict(GRID)).all()


def test_no_radius_reaches_where_libsvm_underflows():
    estimator = SVC(gamma=1e4).fit([[0.0], [1.0]], [0, 1])
    radius = float(certify(estimator, [[0.0]]))
    assert estimator.predict([[0.3]]) == 1 and estimator.predict([[radius]]) == 0 and radius > 0.03


def test_a_radius_allows_for_a_float32_predict():
    estimator = LogisticRegression().fit(*blobs(2, np.float32))
    estimator.coef_, estimator.intercept_ = np.float32([[1, 1]]), np.float32([-1e4])
    x = np.float32([[1e4, 1e-4], [1e4, 1]])
    assert (verdicts(from_sklearn(estimator), x) == estimator.predict(x)).all()
    radius = certify(estimator, x, box=False)
    assert radius[0] == 0 and 0.6 < radius[1] < 0.5**0.5


@pytest.mark.parametrize("break_ties", [False, True])
def test_a_vote_without_an_outright_winner_is_followed_but_not_certified(break_ties, tmp_path):
    estimator = SVC(kernel="linear", break_ties=break_ties).fit(*blobs(4))
    x = np.random.default_rng(1).normal(size=(5000, 2))
    x = x[estimator.decision_function(x).max(1) < 2.5]
    with pytest.warns(NoCertificate, match=f"For {len(x)} of {len(x)} examples"):
        assert not certify(estimator, x, box=False).any()
    save_model(from_sklearn(estimator).model, tmp_path / "model")
    winners = load_model(tmp_path / "model")(x).argmax(1)
    assert (estimator.classes_[winners] == estimator.predict(x)).all()


def test_labels_and_features_are_read_as_the_estimator_reads_them():
    frame = pd.DataFrame({"a": np.uint8([0, 10, 200, 250]), "b": np.uint8([5, 0, 90, 70])})
    converted = from_sklearn(SVC().fit(frame, [7, 7, 3, 3]))
    assert converted.labels(torch.tensor([3, 7])).tolist() == [-1, 1]
    assert verdicts(converted, frame).tolist() == [7, 7, 3, 3]
    assert verdicts(converted, frame.to_numpy()).tolist() == [7, 7, 3, 3]
    with pytest.raises(InputError, match=r"holds 1, but .* \[3, 7\]"):
        converted.labels([1])
    with pytest.raises(InputError, match="in its order"):
        converted.features(frame[["b", "a"]])
    with pytest.raises(InputError, match="box=False"):
        converted.features(frame, box=True)


class Reversed(SVC):
    def predict(self, x):
        return super().predict(-x)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVC(kernel="sigmoid"), "not 'sigmoid'"),
        (SVC(kernel="precomputed"), "not 'precomputed'"),
        (SVC(kernel=lambda x, z: x @ z.T), "the kernel must be"),
        (SVC(gamma=0.0), "gamma must be positive"),
        (Reversed(), "not Reversed"),
        (RandomForestClassifier(2), "not RandomForestClassifier"),
        (make_pipeline(StandardScaler(), SVC()), r"Pass pipeline\[-1\]"),
    ],
)
def test_other_estimators_are_refused(estimator, message):
    with pytest.raises(InputError, match=message):
        certify(estimator.fit(np.eye(2), [0, 1]), np.eye(2))


@pytest.mark.parametrize("estimator", [SVC(), LinearSVC(), KernelSVC()], ids=str)
def test_an_unfitted_estimator_is_refused(estimator):
    with pytest.raises(InputError, match="not fitted"):
        certify(estimator, np.eye(2))


@pytest.mark.parametrize("estimator", [SVC(), KernelSVC(kernel="linear")], ids=str)
def test_a_converted_model_and_its_estimator_leave_each_other_alone(estimator):
    x, origin = np.array([[-1.0], [1.0]]), np.zeros((1, 1))
    converted, expected = from_sklearn(estimator.fit(x, ["a", "b"])), estimator.predict(origin)
    assert estimator.decision_function(origin) == 0
    estimator.fit(x + (1 if expected == "b" else -1), ["a", "b"])
    assert verdicts(converted, origin) == expected != estimator.predict(origin)


def test_scikit_learn_is_not_imported_without_need():
    code = "import sys, advsimple.margins.certify; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
