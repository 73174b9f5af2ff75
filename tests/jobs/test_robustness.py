import pandas as pd
import pytest
import torch
from problems import noisy_classes

from advsimple import fit_svm
from advsimple.data.dataset import Examples
from advsimple.kernels import RBF
from advsimple.pipeline.config.attack import Shard
from advsimple.pipeline.jobs import certified, robustness
from advsimple.storage.checkpoint import Checkpoint

X, Y = noisy_classes(700, 4)
TEST, MODEL = Examples(X.view(-1, 1, 2, 2), (Y > 0).long(), (1,)), fit_svm(X[:80], Y[:80], RBF(0.5))
SIZES = {"strongest_size": 600, "distance_size": 100, "attack_steps": 8, "restarts": 2}
SETTINGS = SIZES | {"eps": 0.1, "seed": 0, "shard": 0, "shards": 1}


def attack(path, **changes):
    options = Shard(**SETTINGS | changes)
    return robustness.attack_shard(MODEL, TEST, options, Checkpoint(path, "key", 0))[0]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return attack(tmp_path_factory.mktemp("whole") / "state")


def test_each_image_gets_the_attacks_that_the_sizes_say(whole):
    assert whole["index"].tolist() == list(range(700))
    assert whole["attacked"].tolist() == [index < 600 for index in range(700)]
    assert whole["searched"].tolist() == [index < 100 for index in range(700)]
    assert whole["robust"].equals(whole["distance"] > 0.1)
    assert not (whole["robust"] & ~whole["pgd_robust"]).any()


def test_the_strongest_attack_breaks_what_pgd_cannot_and_finds_nearer_errors():
    class Rounded(torch.nn.Module):
        """Its gradient is zero, and its boundary is where the first pixel is a half."""

        def forward(self, x):
            return ((x.flatten(1)[:, 0] - 0.5) * 1000).round() + 0.5

    x = TEST.images()[:20]
    gap = (x.flatten(1)[:, 0] - 0.5).numpy()
    test = Examples(x, torch.from_numpy(gap > 0).long(), (1,))
    frame, _ = robustness.attack_shard(Rounded(), test, Shard(eps=0.2, attack_steps=20))
    assert frame["pgd_robust"].all()
    assert frame["robust"].tolist() == (abs(gap) > 0.2).tolist()
    assert (frame["distance"][~frame["robust"]] <= 0.2).all()


@pytest.mark.parametrize("shards", [2, 7])
def test_any_number_of_shards_gives_the_same_results(whole, shards, tmp_path):
    parts = [attack(tmp_path / str(shard), shard=shard, shards=shards) for shard in range(shards)]
    assert pd.concat(parts).sort_values("index", ignore_index=True).equals(whole)


def test_an_interrupted_attack_resumes_where_it_stopped(whole, tmp_path, monkeypatch):
    starts, real = [], robustness._attack_block

    def dying(model, test, rows, *rest):
        starts.append(rows[0])
        if len(starts) == 3:
            raise KeyboardInterrupt
        return real(model, test, rows, *rest)

    monkeypatch.setattr(robustness, "_attack_block", dying)
    with pytest.raises(KeyboardInterrupt):
        attack(tmp_path / "state")
    assert attack(tmp_path / "state").equals(whole)
    assert starts == [0, 100, 350, 350, 600]


def test_an_attack_that_beats_a_certificate_fails_the_job(whole, monkeypatch):
    honest = certified.add_certificates(MODEL, TEST, whole)["certified"]
    assert (honest > 0.1).any()
    inflated = {"wrong": 3 * torch.tensor(honest.to_numpy())}
    monkeypatch.setattr(certified, "certificates", lambda *_: inflated)
    with pytest.raises(certified.BeatenCertificate):
        certified.add_certificates(MODEL, TEST, whole)
