"""The second-order certificate's parts against autograd, and the whole against the attack."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import noisy_classes, random_kernel_model, rng, seeded

from advsimple import certify, evaluate, fit_svm
from advsimple.certificates import second_order
from advsimple.certificates.base import Perturbations
from advsimple.certificates.second_order import Quadratic, Tables
from advsimple.kernels import RBF, Polynomial
from advsimple.margins.certify import certificates
from advsimple.margins.pairwise import binary_boundary
from advsimple.models.kernel import KernelClassifier
from advsimple.threat import Threat

pytestmark = pytest.mark.filterwarnings("ignore:Suspect")
KERNELS = [RBF(2.0), Polynomial(3, 0.2, 0), Polynomial(5, 0.1, -0.4)]


def expanded(model, x, harmless=0.0):
    tables = Tables(binary_boundary(model, Perturbations(Threat(box=False), model.pixels), None))
    ones = x.new_ones(len(x))
    return tables, Quadratic(tables, x, ones, 0 * ones, harmless * ones)


def undecayed(model, x, change):
    """The score less the bias, without the Gaussian's common factor."""
    z, alpha, kernel = model.centres.double(), model.coefficients, model.kernel
    if isinstance(kernel, Polynomial):
        return (kernel.gamma * z @ (x + change) + kernel.offset) ** kernel.degree @ alpha
    return ((change @ change - (z - x - change).square().sum(1)) / kernel.sigma**2).exp() @ alpha


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("pixels", [3, 20])
def test_the_hessians_bound_is_just_above_its_least_eigenvalue(kernel, pixels):
    model = random_kernel_model(kernel, pixels, 40)
    x = torch.rand(1, pixels, generator=rng(5), dtype=torch.float64)
    hessian = torch.autograd.functional.hessian(lambda d: undecayed(model, x[0], d), 0 * x[0])
    least = max(0, -torch.linalg.eigvalsh(hessian)[0])
    tables, bound = expanded(model, x)
    assert least <= bound._least * tables.mass <= least + 0.1 * hessian.norm()
    if pixels == 20:
        rough = expanded(model, x, harmless=1e9)[1]._least * tables.mass
        assert float(rough) == pytest.approx(float(hessian.norm()), rel=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@settings(seeded, max_examples=10)
@given(st.integers(0, 9999), st.sampled_from([1, 2, 20]), st.sampled_from([0, 0.5, -0.5]))
def test_every_tangent_plane_lies_below_the_score(kernel, seed, pixels, bias):
    model, generator = random_kernel_model(kernel, pixels, 6, seed, bias), rng(seed + 1)
    x = torch.rand(1, pixels, generator=generator, dtype=torch.float64).expand(300, -1)
    sizes = torch.logspace(-2, 0.5, 300, dtype=torch.float64)[:, None]
    # Changes towards and away from the centres make the remainder large.
    changes = torch.randn(300, 6, generator=generator).double() ** 3 @ (model.centres - x[0])
    changes *= sizes / changes.norm(dim=1, keepdim=True)
    tables, bound = expanded(model, x)
    growth = (tables.series.decay * (tables.series.unit * sizes).square()).exp()
    truth = model(x + changes)[:, None] * growth / tables.mass
    for point in (changes, -changes, changes.flip(0)):
        slope, rest, _ = bound(point, sizes)
        assert ((slope * changes).sum(1, keepdim=True) + rest(sizes) <= truth).all()


def test_the_remainders_bound_is_reached_by_a_pure_cubic_term():
    one = torch.ones(1, 1, dtype=torch.float64)
    cube = KernelClassifier(Polynomial(3, offset=0), one, one[0], 0)
    tables, bound = expanded(cube, 0 * one)
    slope, rest, _ = bound(-0.3 * one, 0.3 * one)
    assert float(-0.3 * slope + rest(0.3 * one)) == pytest.approx(-(0.3**3), rel=1e-3)

    # A third difference of Gaussians has almost no other terms near its middle.
    centres = torch.tensor([[-3.0], [-1], [1], [3]], dtype=torch.float64) / 100
    alpha = torch.tensor([-1.0, 3, -3, 1]) * (centres[:, 0] ** 2).exp()
    gaussians = KernelClassifier(RBF(1.0), centres, alpha, 0)
    tables = expanded(gaussians, 0 * one)[0]
    change, spread = 0.05 * one, (tables.vectors.T @ tables.mixed).sqrt()
    allowed = tables.mass * spread * change * tables.series.remainder(0 * one, 2**0.5 * change)
    assert 0.98 < undecayed(gaussians, 0 * one[0], change[0]) / allowed < 1


@pytest.fixture(scope="module")
def data():
    x, y = noisy_classes(320, 30)
    # Most pixels of an image lie on the box, which the bounds for L-infinity exploit.
    return (2 * x[:300] - 0.7).clamp(0, 1), y[:300], (2 * x[300:] - 0.7).clamp(0, 1).double()


@pytest.mark.parametrize(("norm", "least"), [("l2", 0.97), ("linf", 0.8)])
@pytest.mark.parametrize(
    "kernel", [RBF(2.2), Polynomial(2, 0.2, 0), Polynomial(3, 0.2, 0)], ids=str
)
def test_radii_come_close_to_the_attack_but_never_pass_it(data, kernel, norm, least):
    model, x = fit_svm(*data[:2], kernel, 1.0), data[2]
    found = evaluate(model, x, model(x).sign(), norm, eps=0.0, steps=15, restarts=1).distance
    share = certify(model, x, norm) / found
    assert share.median() > least and share.max() <= 1


def test_with_eps_only_open_images_get_the_costly_bounds(data):
    model, x = fit_svm(*data[:2], RBF(2.2), 1.0), data[2]
    whole = certificates(model, x)
    eps = float(whole["first_order"].quantile(0.6))
    cheap = whole["first_order"] >= eps
    assert not certificates(model, x, eps=eps)["second_order"][cheap].any()
    proven = certify(model, x, eps=eps) >= eps
    assert torch.equal(proven, certify(model, x) >= eps) and proven.sum() > cheap.sum()


def test_no_tables_are_built_where_nothing_can_be_gained(data, monkeypatch):
    wide, narrow, usual = (fit_svm(*data[:2], RBF(sigma), 1.0) for sigma in (60.0, 0.3, 2.2))
    monkeypatch.setattr(second_order, "_LARGE", 0)
    assert certificates(usual, data[2])["second_order"].any()
    monkeypatch.setattr(second_order, "Tables", None)
    wide.bias -= wide(data[0]).median()
    narrow.bias.zero_()
    for model in (wide, narrow):
        assert certify(model, data[2]).all()
