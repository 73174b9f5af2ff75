import pytest
import torch
from problems import KERNELS, naive_kernel, random_feature_model, random_kernel_model, rng

from advsimple.kernels import RBF, Laplace, Polynomial
from advsimple.kernels.base import TILE_COLUMNS
from advsimple.models.features import draw_features, embed
from advsimple.models.kernel import KernelClassifier

MODELS = [random_kernel_model(kernel, 5) for kernel in KERNELS] + [
    random_kernel_model(KERNELS[1], 5, centres=4),
    random_feature_model("rbf", 5),
]


def finite_differences(function, x, step=1e-6):
    moves = step * torch.eye(x.shape[1], dtype=x.dtype)
    return torch.stack([(function(x + m) - function(x - m)) / (2 * step) for m in moves], 1)


@pytest.mark.parametrize("kernel", KERNELS)
def test_blocked_scores_and_norm_match_the_plain_sum(kernel):
    model = random_kernel_model(kernel, 3, centres=2 * TILE_COLUMNS + 300)
    x, alpha = torch.rand(7, 3, generator=rng(1)).double(), model.coefficients
    assert torch.allclose(model(x), naive_kernel(kernel, x, model.centres) @ alpha + model.bias)
    model = random_kernel_model(kernel, 3, centres=700)
    gram, alpha = naive_kernel(kernel, model.centres, model.centres), model.coefficients
    assert model.weight_norm() ** 2 == pytest.approx(float(alpha @ gram @ alpha))


@pytest.mark.parametrize("model", MODELS)
def test_gradients_match_finite_differences(model):
    x = torch.rand(6, 5, generator=rng(1), dtype=torch.float64)
    expected = finite_differences(model, x)
    assert torch.allclose(model.score_and_gradient(x)[1], expected, atol=1e-6)
    (by_autograd,) = torch.autograd.grad(model(x.requires_grad_()).sum(), x)
    assert torch.allclose(by_autograd, expected, atol=1e-6)


@pytest.mark.parametrize("kernel", [RBF(0.6), Laplace(0.6)])
@pytest.mark.parametrize("bias", [-0.1, 0.0, 0.1])
def test_the_surrogate_has_the_scores_sign_and_its_own_gradient(kernel, bias):
    model = random_kernel_model(kernel, 4, bias=bias)
    x = torch.rand(50, 4, generator=rng(1), dtype=torch.float64)
    value, gradient = model.surrogate_and_gradient(x)
    assert torch.equal(value.sign(), model(x).sign())
    expected = finite_differences(lambda z: model.surrogate_and_gradient(z)[0], x)
    assert torch.allclose(gradient, expected, atol=1e-6)


def test_the_laplace_gradient_is_finite_at_a_centre():
    model = random_kernel_model(Laplace(1.0), 5)
    assert model.score_and_gradient(model.centres)[1].isfinite().all()


def test_a_score_too_small_for_any_float_keeps_its_sign():
    model = KernelClassifier(RBF(0.01), torch.tensor([[0.0], [1.0]]), torch.tensor([1.0, -1.0]), 0)
    assert model(torch.tensor([[0.45], [0.55]])).sign().tolist() == [1, -1]


def test_changed_weights_are_not_scored_from_a_stale_cache():
    model, x = random_kernel_model(RBF(1.0), 3), torch.rand(4, 3, generator=rng())
    model(x)
    other = random_kernel_model(RBF(1.0), 3)
    other.centres.mul_(0.5)
    model.load_state_dict(other.state_dict())
    assert torch.equal(model(x), other(x))


@pytest.mark.parametrize("kind", ["rbf", "laplace", "laplace_l1"])
def test_random_features_approximate_their_kernel(kind):
    x = torch.rand(12, 4, generator=rng())
    features = embed(x, *draw_features(kind, 1.2, 4, 40_000, rng(1)))
    if kind == "laplace_l1":
        expected = torch.exp(-torch.cdist(x, x, p=1) / 1.2)
    else:
        expected = naive_kernel({"rbf": RBF, "laplace": Laplace}[kind](1.2), x, x).float()
    # Each entry is a mean of 40,000 terms of variance at most 1: five standard errors.
    assert (features @ features.T - expected).abs().max() < 0.025


@pytest.mark.parametrize(("degree", "centres"), [(2, 4), (2, 12), (3, 12)])
def test_a_scaled_polynomials_scores_and_gradients(degree, centres):
    points, alpha = torch.rand(centres, 5, generator=rng()), torch.randn(centres, generator=rng())
    model = KernelClassifier(Polynomial(degree, 0.3, 2.5), points, alpha, 0.1)
    x = torch.rand(6, 5, generator=rng(1), dtype=torch.float64)
    score, gradient = model.score_and_gradient(x)
    assert torch.allclose(
        score, (0.3 * x @ points.double().T + 2.5) ** degree @ alpha.double() + 0.1
    )
    assert torch.allclose(gradient, finite_differences(model, x), atol=1e-6)


def test_a_model_takes_arrays_and_prints_its_kernel_and_size():
    model, pixels = random_kernel_model(RBF(1.5), 3), torch.tensor([[0, 51, 255]]).byte()
    assert torch.equal(model(pixels.numpy()), model(pixels / 255))
    assert torch.equal(model(pixels.numpy() / 255), model(pixels.double() / 255))
    assert str(model) == "KernelClassifier(RBF(sigma=1.5), 12 centres, 3 inputs)"


@pytest.mark.parametrize("model", MODELS)
def test_float32_scores_are_rounded_float64_ones_and_fast_scores_are_close(model):
    x = torch.rand(20, 5, generator=rng(1))
    assert torch.equal(model(x), model(x.double()).float())
    assert torch.allclose(model.fast_scores(x), model(x.double()), atol=1e-4)
    assert not torch.equal(model.fast_scores(x), model(x.double()))
