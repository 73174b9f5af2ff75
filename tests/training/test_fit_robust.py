import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, make_blobs
from sklearn.svm import SVC
from torch.utils._python_dispatch import TorchDispatchMode

from advsimple import InputError, certify, evaluate, fit_robust, load_model, save_model


def test_untuned_it_certifies_more_digits_than_a_plain_svm_keeps(tmp_path):
    x, y = load_digits(return_X_y=True)
    x = x / 16
    save_model(fit_robust(x[:1400], y[:1400], eps=0.75), tmp_path / "digits.safetensors")
    model = load_model(tmp_path / "digits.safetensors")
    svc, x, y = SVC().fit(x[:1400], y[:1400]), x[1400:], y[1400:]
    plain = evaluate(svc, x, y, eps=0.75, distances=False)
    radius, correct = certify(model, x), model(torch.tensor(x)).argmax(1) == torch.tensor(y)
    assert (correct & (radius > 0.75)).double().mean() > plain.robust_accuracy + 0.03
    result = evaluate(model, x[:60], y[:60], eps=0.75)
    assert (radius[:60] <= result.distance)[result.correct].all()


@pytest.mark.parametrize("classes", [2, 4])
def test_the_defaults_follow_the_scale_and_exhaustive_search_beats_no_radius(classes):
    x, y = make_blobs(240, centers=classes, cluster_std=1.5, random_state=0)
    x, radii = x[np.argsort(y)], {}
    for scale in (1e-3, 1, 1e3):
        model = fit_robust(scale * x, np.sort(y), scale, box=False, epochs=100)
        radii[scale] = certify(model, scale * x, box=False) / scale
    assert radii[1].median() > 0.5
    for scale in (1e-3, 1e3):
        assert 0.9 < radii[scale].median() / radii[1].median() < 1.1

    def predict(points):
        scores = model(1e3 * points)
        return scores.sign() if classes == 2 else scores.argmax(1)

    points, grid = (
        torch.tensor(x),
        torch.cartesian_prod(*[torch.arange(-15, 15, 0.15).double()] * 2),
    )
    others = predict(points)[:, None] != predict(grid)
    assert (radii[1e3] <= torch.cdist(points, grid).where(others, torch.inf).amin(1)).all()


def test_on_black_and_white_digits_the_curve_certifies_more():
    x, y = load_digits(return_X_y=True)
    x, proven = (x > 7).astype(float), {}
    for curve in False, True:
        model = fit_robust(x[:1000], y[:1000], eps=1.2, curve=curve, epochs=6, batch_size=100)
        correct = model(x[1400:]).argmax(1) == torch.tensor(y[1400:])
        proven[curve] = (correct & (certify(model, x[1400:], eps=1.2) > 1.2)).double().mean()
    assert proven[True] > proven[False] + 0.05


class NoOuterProducts(TorchDispatchMode):
    """On a GPU, torch gives a batch of outer products to Triton, which needs a C compiler."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function is not torch.ops.aten.bmm.default or args[0].shape[2] > 1
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(("curve", "norm"), [(False, "l2"), (False, "linf"), (True, "l2")])
def test_one_neighbour_and_one_pixel_need_no_compiler(curve, norm):
    x, y = np.linspace(0, 1, 8)[:, None], np.arange(8) // 4
    keys = {"centres": 2, "neighbours": 1, "epochs": 2, "curve": curve}
    with NoOuterProducts():
        assert certify(fit_robust(x, y, 0.1, norm=norm, **keys), x, norm)[0] > 0.3


def test_labels_and_the_threat_come_in_any_form():
    x, y = np.eye(6), np.arange(6) % 3
    plain = fit_robust(x, y, 0.25, norm="linf", epochs=3)
    named = fit_robust(x, np.array([*"abc"])[y, None], "1/4", norm="Linf", box=(0, 1), epochs=3)
    assert torch.equal(plain(x), named(x))
    assert named.report["classes"] == ["a", "b", "c"] and "classes" not in plain.report


def test_the_callers_generators_are_left_alone(monkeypatch):
    seeded, before = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    fit_robust(np.eye(4), [0, 1, 0, 1], 0.1, epochs=3, device="cpu")
    assert torch.equal(torch.get_rng_state(), before) and not seeded


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": [0, 0, 0, 0]}, "labels must be"),
        ({"x": np.zeros((4, 2))}, "must differ"),
        ({"eps": 0}, "eps must be"),
        ({"eps": 8, "norm": "linf"}, "8/255"),
        ({"centers": 3}, "centres"),
        ({"warp": 0.5}, "need images"),
        ({"curve": True, "x": 2 * np.eye(4), "box": False}, "curve needs values in"),
        ({"curve": True, "objective": "attack"}, "curve needs objective"),
        ({"train_size": 20}, "all of x"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises(InputError, match=words):
        fit_robust(**{"x": np.eye(4), "y": [0, 1, 0, 1], "eps": 0.1} | change)
