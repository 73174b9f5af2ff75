"""The CPU runs with a GPU's block sizes, and reads its results as seldom as a GPU does."""

import pytest
import torch
from gpu_sizes import as_on_gpu
from problems import KERNELS, bright_quadrants, noisy_classes, rng
from scipy.stats import kstest
from study import options_of
from torch import nn
from waits import counting_waits

from advsimple import certify, evaluate, fit_svm
from advsimple.attacks.ledger import fingerprints, normal
from advsimple.errors import InputError
from advsimple.kernels import RBF
from advsimple.models.multiclass import OneVsRest
from advsimple.models.network import build_network
from advsimple.runtime import block_sizes as sizes
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.memory import shrinking
from advsimple.threat import fill_level
from advsimple.training.adversarial import train_adversarially
from advsimple.training.network import train_network
from advsimple.training.prototypes import train_prototypes


def kernel_problem(kernel):
    x, y = noisy_classes(600)
    return fit_svm(x[300:], y[300:], kernel, 3), x[:300], y[:300]


def four_class_problem():
    x = torch.rand(500, 6, generator=rng())
    y = x[:, :4].argmax(1)
    members = [fit_svm(x[300:], torch.where(y[300:] == k, 1, -1), RBF(0.5), 3) for k in range(4)]
    return OneVsRest(members), x[:300], y[:300]


def network_problem(squash=lambda scores: scores):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(12, 32), nn.Tanh(), nn.Linear(32, 3))
    network.register_forward_hook(lambda module, inputs, scores: squash(scores))
    x = torch.rand(300, 12, generator=rng())
    return network, x, network(x).argmax(1)


PROBLEMS = [
    *(lambda kernel=kernel: kernel_problem(kernel) for kernel in (*KERNELS, RBF(0.05))),
    four_class_problem,
    network_problem,
]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_gpus_sizes_give_the_same_verdicts(problem):
    model, x, y = problem()
    first = evaluate(model, x, y, eps=0.1, attack="minimal_norm", steps=10)
    # About half of the images hold at this radius.
    eps = 1.01 * float(first.distance[first.correct].median())
    here = evaluate(model, x, y, eps=eps)
    with as_on_gpu():
        there = evaluate(model, x, y, eps=eps)
    assert 0 < here.robust.sum() < here.correct.sum()
    assert torch.equal(here.robust, there.robust)
    assert torch.isclose(here.distance, there.distance, rtol=0.01).double().mean() > 0.97


@pytest.mark.parametrize("problem", [lambda: kernel_problem(RBF(0.3)), four_class_problem])
def test_a_gpus_sizes_give_the_same_radii(problem):
    model, x, _ = problem()
    with as_on_gpu():
        there = certify(model, x)
    assert torch.allclose(certify(model, x), there, rtol=1e-3)


@pytest.mark.parametrize("attack", ["apgd", "square", "finite_differences"])
@pytest.mark.filterwarnings("ignore:Suspect")
def test_an_images_randomness_does_not_depend_on_its_block(attack):
    network, x, y = network_problem()

    def examples(rows, seed=0):
        effort = {"steps": 1, "restarts": 4, "seed": seed}
        return evaluate(
            network.double(), x[rows].double(), y[rows], eps=1, attack=attack, **effort
        ).adversarial

    whole, some = examples(slice(60)), torch.arange(59, 0, -3)
    assert torch.allclose(whole[some], examples(some))
    assert not torch.equal(whole[some], examples(some, seed=1))


def test_the_noise_is_normal_and_independent():
    prints = fingerprints(torch.eye(200))
    first, second = (normal(prints, 200, 0, step) for step in (0, 1))
    assert kstest(first.flatten(), "norm").statistic < 0.01
    for other in (second, first.roll(1, 0), first.roll(1, 1), first.T.roll(1, 0)):
        assert abs((first * other).mean()) < 0.02


def test_sorting_finds_the_level_that_newtons_method_finds():
    rate, cap = (torch.rand(2, 500, 30, generator=rng()).double() - 0.3).clamp(min=0) ** 4
    target = torch.linspace(0, 1.5, 500).double()[:, None]
    with as_on_gpu():
        by_sorting = fill_level(rate, cap, target)
    assert 0 < by_sorting.isinf().sum() < 500
    assert torch.allclose(by_sorting, fill_level(rate, cap, target, 1e-12))


def test_each_kind_of_wait_is_counted():
    x = torch.rand(5)
    for wait in (
        lambda: bool(x[0]),
        x.tolist,
        x.nonzero,
        lambda: x[x > 0],
        lambda: torch.tensor([1]),
    ):
        with counting_waits() as waits:
            wait()
        assert waits.total() == 1
    with counting_waits() as waits:
        x.where(x > 0, 1).sum()
    assert not waits


@pytest.mark.parametrize("problem", PROBLEMS)
def test_an_attack_waits_far_less_often_than_it_steps(problem):
    model, x, y = problem()
    with as_on_gpu(), counting_waits() as waits:
        evaluate(model, x, y, eps=0.1)
        assert sizes_for(torch.empty(1, 3, 32, 32)).block >= 10_000
    assert waits.total() < 500


def train_a_network(data, options):
    origin = {"architecture": "resnet", "shape": [1, 8, 8], "classes": 4, "widths": [4, 8]}
    train_network(build_network(origin), data, options)


@pytest.mark.parametrize(
    ("model", "train"),
    [
        ("certified_centres", train_prototypes),
        ("learned_centres", train_prototypes),
        ("basis_hinge", train_adversarially),
        ("robust_nn", train_a_network),
    ],
)
def test_a_training_step_never_waits(model, train):
    data, counts = bright_quadrants(), []
    for batch_size in (64, 16):
        keys = {"epochs": 1, "batch_size": batch_size, "shift": 1, "flip": True, "warp": 0.5}
        with as_on_gpu(), counting_waits() as waits:
            train(data, options_of(model, centres=16, eps=0.5, **keys))
        counts.append(waits.total())
    assert counts[0] == counts[1]


def test_blocks_shrink_until_they_fit(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)
    network, x, y = network_problem()
    expected, largest = evaluate(network, x, y, eps=0.1, attack="pgd"), []

    def run_out(module, inputs):
        largest.append(len(inputs[0]))
        if largest[-1] > 40:
            raise torch.OutOfMemoryError

    network.register_forward_pre_hook(run_out)
    with as_on_gpu():
        assert torch.equal(evaluate(network, x, y, eps=0.1, attack="pgd").robust, expected.robust)
    assert max(largest) == len(x)


@pytest.mark.parametrize("sized", [True, False])
def test_what_never_fits_is_an_error_after_as_many_tries_as_could_help(sized, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)
    blocks = []

    def run_out():
        blocks.append(sizes_for(torch.empty(1, 8)).block if sized else 1)
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        shrinking(lambda: shrinking(run_out))
    assert blocks == ([max(1, 250 >> count) for count in range(14)] if sized else [1])
    assert sizes_for(torch.empty(1, 8)) == sizes.CPU


def test_nan_in_the_middle_of_a_search_is_still_an_error():
    network, x, y = network_problem()
    network.register_forward_hook(
        lambda module, inputs, scores: (
            scores / (inputs[0] > 0).all(1, keepdim=True) * (inputs[0] > 0).all(1, keepdim=True)
        )
    )
    with as_on_gpu(), pytest.raises(InputError, match="NaN"):
        evaluate(network, 0.2 + 0.6 * x, y, eps=2)


def test_large_images_go_in_small_blocks_and_batches():
    seen = set()
    x = torch.full((14, 3, 224, 224), 0.5)
    evaluate(lambda z: seen.add(len(z)) or z[:, 0, 0, 0] - 2, x, [1] * 14, eps=0.1, attack="pgd")
    assert max(seen) * x[0].numel() <= 2**20
    assert sizes_for(x).block < 14
    assert sizes_for(torch.empty(1, 3, 32, 32)) == sizes.CPU


@pytest.mark.filterwarnings("ignore:The SVM")
def test_a_round_of_the_solver_waits_a_few_times():
    counts = []
    for rounds in (2, 8):
        with counting_waits() as waits:
            model = fit_svm(*noisy_classes(3000), RBF(2.0), 1000, max_rounds=rounds)
        assert model.report["rounds"] == rounds
        counts.append(waits.total())
    assert counts[1] - counts[0] < 6 * 18
