import pytest
import torch
from problems import KERNELS, random_feature_model, random_kernel_model, rng

from advsimple import InputError, load_model, save_model
from advsimple.kernels import RBF
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsOne, OneVsRest

X = torch.rand(9, 4, generator=rng(7), dtype=torch.float64)
CONSTANT = LinearClassifier(torch.zeros(4), -0.1)
FAMILIES = [
    *([random_kernel_model(k, 4, seed=s, bias=s / 9) for s in range(3)] for k in KERNELS),
    [random_feature_model("rbf", 4, seed) for seed in range(3)],
    [LinearClassifier(torch.randn(4, generator=rng(seed)), 0.1) for seed in range(3)],
    [CONSTANT, *(random_kernel_model(RBF(1.0), 4, seed=seed) for seed in range(2))],
]


def prototypes(sigma):
    centres = torch.rand(3, 5, 4, generator=rng())
    return OneVsRest([KernelClassifier(RBF(sigma), z, torch.ones(5), 0) for z in centres]), centres


@pytest.mark.parametrize("members", FAMILIES)
def test_scores_differences_and_stored_copies_match_the_members(members, tmp_path):
    model, expected = OneVsRest(members), torch.stack([member(X) for member in members], 1)
    assert torch.allclose(model(X), expected)
    assert torch.allclose(model.fast_scores(X.float()), expected, atol=1e-4)
    assert torch.allclose(model.difference(2, 0)(X), expected[:, 2] - expected[:, 0])
    assert torch.autograd.gradcheck(model, X[:2].clone().requires_grad_())
    save_model(model, tmp_path / "model")
    assert torch.equal(load_model(tmp_path / "model")(X), model(X))


def test_shared_centres_are_kept_once():
    centres, alpha = torch.rand(10, 4, generator=rng()), torch.randn(3, 6, generator=rng(1))
    members = [KernelClassifier(RBF(1.0), centres[2 * k :][:6], alpha[k], 0) for k in range(3)]
    assert len(OneVsRest(members).expansion.centres) == 10
    assert torch.allclose(OneVsRest(members)(X)[:, 1], members[1](X))


def test_scores_too_small_or_too_close_for_float32_keep_their_winner():
    model, centres = prototypes(0.005)
    nearest = torch.cdist(X.float(), centres.flatten(0, 1)).argmin(1) // 5
    assert torch.equal(model(X.float()).argmax(1), nearest)
    close = OneVsRest([LinearClassifier(torch.zeros(4), bias) for bias in (1.0, 1 + 1e-12)])
    assert close(X.float()).dtype == torch.float32 and close(X.float()).argmax(1).all()


def test_the_surrogate_of_positive_sums_is_their_log():
    model, _ = prototypes(0.1)
    logs = model(X).log()
    assert torch.allclose(model.surrogate_scores(X), logs - logs.amax(1, keepdim=True))
    assert torch.autograd.gradcheck(model.surrogate_scores, X[:2].clone().requires_grad_())


@pytest.mark.parametrize("rule", [OneVsRest, OneVsOne])
def test_the_surrogate_keeps_the_winner_and_the_log_odds_of_its_pairs(rule):
    model = rule([random_kernel_model(RBF(0.2), 4, seed=s, bias=s * 1e-4) for s in range(3)])
    winner, scores = model(X).argmax(1), model.surrogate_scores(X)
    outright = [
        row
        for row, first in enumerate(winner.tolist())
        if all(model.difference(first, (first + step) % 3)(X[row, None]) > 0 for step in (1, 2))
    ]
    assert torch.equal(scores.argmax(1), winner) and outright
    for row in outright:
        rival = (int(winner[row]) + 1) % 3
        odds, _ = model.difference(int(winner[row]), rival).surrogate_and_gradient(X[row, None])
        assert torch.allclose(scores[row, rival], -odds)
    assert torch.autograd.gradcheck(model.surrogate_scores, X[:2].clone().requires_grad_())


def test_members_that_share_no_kernel_are_refused():
    with pytest.raises(InputError, match="one kernel"):
        OneVsRest([random_kernel_model(RBF(sigma), 4) for sigma in (1.0, 2.0)])
