"""Models that give only decisions, and random ones, against their exact distances."""

import numpy as np
import pytest
import torch
from attack_decisions import neighbour_distances, tree_distances
from problems import rng
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from torch.nn import functional as F

from advsimple import evaluate
from advsimple.models.linear import LinearClassifier

pytestmark = pytest.mark.filterwarnings("ignore:Suspect")
POINTS = np.random.default_rng(0).random((130, 8))
X, TRAINING, LABELS = POINTS[:30], POINTS[30:], POINTS[30:, :3].argmax(1)
EFFORT = {"steps": 30, "attack": "hop_skip_jump"}


def distances(model, x, y, norm, **options):
    return evaluate(model, x, y, norm, eps=0, **options).found_distance.numpy()


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_the_nearest_leaf_of_a_tree_is_found(norm):
    tree = DecisionTreeClassifier(random_state=0).fit(TRAINING, LABELS)
    ratios = distances(tree, X, tree.predict(X), norm, **EFFORT) / tree_distances(tree, X, norm)
    assert ratios.min() > 0.999
    assert np.quantile(ratios, 0.8) < 1.05


def test_the_default_suite_nears_the_exact_distance_of_a_nearest_neighbour():
    model = KNeighborsClassifier(1, algorithm="brute").fit(TRAINING, LABELS)
    y = model.predict(X)
    exact = neighbour_distances(TRAINING, LABELS, X, y, "l2")
    ratios = distances(model, X, y, "l2", steps=10) / exact
    assert ratios.min() > 0.999
    assert np.median(ratios) < 1.1


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_one_hot_decisions_hide_no_hyperplane(norm):
    weight = torch.randn(20, generator=rng())
    linear, x = LinearClassifier(weight, -weight.sum() / 2), torch.rand(10, 20, generator=rng(1))
    y = (linear(x) > 0).long()
    found = distances(lambda z: F.one_hot((linear(z) > 0).long(), 2), x, y, norm, **EFFORT)
    assert np.median(found / distances(linear, x, y, norm)) < 1.15


def test_a_random_model_is_judged_by_most_of_its_draws():
    # The noise is symmetric, so most draws are right exactly where the first pixel exceeds 1/2.
    def model(z):
        return z[:, 0] - 0.5 + 0.1 * torch.randn(())

    x, state = torch.full((5, 3), 0.5), torch.get_rng_state()
    x[:, 0] = torch.tensor([0.47, 0.53, 0.66, 0.74, 0.9])
    result = evaluate(model, x, [1] * 5, eps=0.2, steps=6, restarts=1)
    assert result.correct.tolist() == [False, True, True, True, True]
    assert result.robust.tolist() == [False, False, False, True, True]
    assert (result.adversarial[~result.robust, 0] < 0.5).all()
    assert torch.allclose(result.distance[1:], x[1:, 0].double() - 0.5, atol=0.04)
    assert "random" in result.warnings[0]
    assert torch.equal(torch.get_rng_state(), state)


def test_a_lone_image_needs_no_other_to_start_from():
    x = torch.full((1, 400), 0.4)
    found = distances(lambda z: z.mean(1) > 0.7, x, [False], "linf", **EFFORT | {"steps": 1})
    assert found == pytest.approx(0.3, abs=0.01)
