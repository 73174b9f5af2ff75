"""Transfer between linear models, for which everything has a closed form."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from problems import rng
from scipy.stats import ttest_rel
from study import make, only, plan_of

from advsimple import load_model
from advsimple.data.dataset import Dataset, Examples, save_dataset
from advsimple.errors import InputError
from advsimple.models.files import save_model
from advsimple.models.linear import LinearClassifier
from advsimple.models.network import build_network
from advsimple.pipeline.config.config import DatasetEntry
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.job import JobContext
from advsimple.reporting.results import Result
from advsimple.reporting.verdicts import Measured
from advsimple.storage.frames import read_frame
from advsimple.studies.transfer import show
from advsimple.studies.transfer.claims import _share, root_cause_claims, transfer_rows
from advsimple.studies.transfer.measure import measure
from advsimple.studies.transfer.show import distances, figure_transfer, figure_transfer_matrix
from advsimple.studies.transfer.study import TransferRun, TransferView

EPS, PIXELS, SECOND = 0.15, 64, "natural_nn.seed1"
# Each of the first two pixels tells the class. The box is too far away to matter.
SIGNS = torch.arange(400) % 2 * 2 - 1
X = 0.5 + 0.03 * torch.randn(400, PIXELS, generator=rng())
X[:, :2] += 0.1 * SIGNS[:, None]


def measured(folder, angle, kind="fully connected", seed_angle=0.3):
    """The angles are from the network's second seed to the kernel classifier, and to its first."""
    kernel, second = torch.zeros(2, PIXELS)
    kernel[0], second[:2] = 1, torch.tensor([np.cos(angle), np.sin(angle)])
    first = second * np.cos(seed_angle)
    first[2] = np.sin(seed_angle)
    weights = {"rbf": kernel, "natural_nn": first, SECOND: second}
    for name, weight in weights.items():
        save_model(LinearClassifier(weight, -weight.sum() / 2), folder / name)
    examples = Examples(X.view(-1, 1, 8, 8), (SIGNS > 0).long(), (1,))
    save_dataset(folder / "data", Dataset(examples, examples, ("a", "b")), {})
    context = JobContext("key", "code", folder, "inputs", Execution(device="cpu"))
    options = TransferRun(seed=0, size=300, eps=EPS, norm="l2")
    measure(context, options, folder / "data", {n: folder / n for n in weights}, folder / "out")
    row = {"dataset": "d", "dataset_label": "D", "group": "natural"}
    rows = {name: row | {"model": name.partition(".")[0], "label": name} for name in weights}
    kinds = dict.fromkeys(weights, kind) | {"rbf": "kernel"}
    entry = DatasetEntry(source="mnist", eps=2, label="D")
    view = TransferView(preset="full", datasets={"d": entry}, rows={"d": rows}, kinds={"d": kinds})
    return weights, view, {"d": folder / "out"}


def test_accuracy_and_cosine_are_those_of_the_closed_form(tmp_path):
    weights, *inputs = measured(tmp_path, 0.8)
    rows = {(row["source"], row["target"]): row for row in transfer_rows(*inputs)}
    frame = read_frame(tmp_path / "out")[0].query("target == @SECOND").set_index("source")
    index = frame["index"]["clean"].tolist()
    margins = SIGNS[index] * ((X[index] - 0.5) @ weights[SECOND])
    for source, cosine in ((SECOND, 1), ("rbf", np.cos(0.8))):
        row = rows[source, SECOND]
        assert row["cosine"] == pytest.approx(cosine, abs=1e-5)
        assert row["accuracy"] == pytest.approx(
            100 * float((margins > EPS * cosine).float().mean())
        )
    assert abs(rows["noise", "rbf"]["cosine"]) < 0.03
    assert rows["noise", "rbf"]["accuracy"] > 95
    verdicts = (frame["correct"][source].to_numpy(float) for source in ("noise", "rbf"))
    low, high = ttest_rel(*verdicts).confidence_interval()
    row = rows["rbf", SECOND]
    assert (row["fall_low"], row["fall_high"]) == pytest.approx((100 * low, 100 * high), abs=0.05)
    cells = [text.get_text() for text in figure_transfer_matrix(*inputs).figure.axes[0].texts]
    assert cells == [f"{row['accuracy']:.0f}" for row in rows.values()]
    (panel,) = figure_transfer(*inputs).figure.axes
    assert [bar.get_width() for bar in panel.patches] == [row["fall"]]
    (yardstick,) = (line for line in panel.lines if "copy" in line.get_label())
    assert yardstick.get_xdata()[0] == rows["natural_nn", SECOND]["fall"]


def test_a_network_that_shares_the_kernels_training_images_is_not_judged(tmp_path):
    _, *inputs = measured(tmp_path, 0.3)
    rows = {row["target"]: row for row in transfer_rows(*inputs) if row["source"] == "rbf"}
    assert np.isnan(rows["natural_nn"]["share"])
    assert rows[SECOND]["share"] == pytest.approx(100, abs=10)


@pytest.mark.parametrize("kind", ["fully connected", "convolutional"])
@pytest.mark.parametrize(
    ("angle", "seed_angle", "expected"),
    [(0.3, 0.3, "supported"), (1.2, 0.3, "differs"), (0.3, np.pi / 2, "inconclusive")],
)
def test_each_kind_of_network_can_get_each_verdict(tmp_path, kind, angle, seed_angle, expected):
    _, view, files = measured(tmp_path, angle, kind, seed_angle)
    tables = {"transfer": [row | {"anchor": ""} for row in transfer_rows(view, files)]}
    claims = root_cause_claims(Measured(SimpleNamespace(datasets=view.datasets), tables, {}))
    assert {kind in claim.claim: claim.verdict for claim in claims} == {
        True: expected,
        False: "not comparable",
    }


def test_the_shares_interval_covers_the_true_ratio_as_often_as_it_says():
    generator, covered = np.random.default_rng(0), []
    for _ in range(3000):
        draws = generator.random(400)
        noise = generator.random(400) < 0.9
        # Images that the kernel's attack fools are mostly those that the second seed's does.
        share = _share(100.0 * ((draws < 0.2) & noise), 100.0 * (draws < 0.3))
        covered.append(share["share_low"] <= 60 <= share["share_high"])
    # Four standard errors of 3,000 trials are 0.7 points.
    assert np.mean(covered) == pytest.approx(0.99, abs=0.008)


def test_distances_are_compared_on_the_same_images(monkeypatch):
    def result(name, searched):
        run = pd.DataFrame({"distance": np.arange(200.0), "label": 1, "correct": True})
        run = run.assign(robust=True, pgd_robust=True, stalled=False, unfinished=False)
        run = run.assign(attacked=True, searched=run.index < searched)
        return Result("d", "D", name, name, "natural", [run], 1, {})

    monkeypatch.setattr(show, "read_results", lambda *_: [result("a", 100), result("b", 200)])
    for row in distances(None, {}).rows:
        # Of 100 values, the 40th and the 61st hold the median with 96.5% confidence.
        assert [row[f"median_distance{end}"] for end in ("_low", "", "_high")] == [39, 49.5, 60]


def test_an_svm_on_features_is_planned_after_its_network_and_goes_with_it():
    (network,) = plan_of(seeds=[0, 1]).job("train/mnist/cnn_features.seed1").needs["features"]
    assert network.job.title == "train/mnist/cnn.seed1"
    assert "cnn_features" not in plan_of(models={"cnn": None}).settings.models["mnist"]
    for name in ("cnn", "rbf"):
        with pytest.raises(InputError, match="features"):
            plan_of(models=only("rbf") | {"mine": {"method": "svm", "features": name}})


def test_a_users_model_inherits_nothing_from_ours_of_the_same_name():
    models = plan_of(models={"cnn": {"method": "svm"}, "other": {"method": "svm"}}).settings.models
    mine, other = models["mnist"]["cnn"], models["mnist"]["other"]
    assert (mine.method, mine.sizes, mine.listing) == (other.method, other.sizes, other.listing)
    assert "cnn_features" not in models["mnist"]
    assert (
        plan_of(models={"cnn": {"epochs": 1}}).settings.models["mnist"]["cnn"].listing.tables == ()
    )


def test_a_network_of_no_epochs_is_as_it_was_built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = load_model(make(plan_of().job("train/mnist/untrained_cnn")))
    torch.manual_seed(0)
    fresh = build_network(stored.origin)
    assert all(map(torch.equal, stored.network.parameters(), fresh.parameters()))
