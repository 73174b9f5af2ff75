"""Figures 1.0.2, 4.3.1 and 4.5.1, from the data to what is stored and drawn."""

import numpy as np
import pytest
import torch

from advsimple.attacks.minimal_norm import bisect
from advsimple.attacks.victim import Victim
from advsimple.data.dataset import Dataset, Examples, save_dataset
from advsimple.kernels import NTK, RBF, Laplace, Polynomial
from advsimple.models.files import save_model
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsRest
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.job import JobContext
from advsimple.pipeline.plan.study import DatasetView
from advsimple.storage.frames import read_frame
from advsimple.studies.illustrations import measure as darkening
from advsimple.studies.illustrations import show as darkened_images
from advsimple.studies.illustrations.study import Darkening
from advsimple.studies.margins import measure as rbf_margins
from advsimple.studies.margins import show as scatter
from advsimple.studies.margins.claims import Margins, margin_claims
from advsimple.studies.margins.study import MarginScatter
from advsimple.studies.replication import measure as examples
from advsimple.studies.replication import show as adversarial_examples
from advsimple.studies.replication.study import GalleryAttack

# The official indices of the first test images in the thesis's notebooks.
FIRST = [9933, 5669, 163, 6686, 4747]
PIXELS = 0.3 + 0.4 * torch.rand(10_000, 1, 2, 2, generator=torch.Generator().manual_seed(0))
CLASSES = torch.arange(10_000) % 3
IMAGES = PIXELS[FIRST].flatten(1).numpy()
SIGNS = np.where(CLASSES[FIRST] == 0, 1, -1)


@pytest.fixture
def run(tmp_path):
    return JobContext("key", "code", tmp_path, "sources", Execution(device="cpu"))


def data(run, positive=(0,)):
    images, path = Examples(PIXELS, CLASSES, positive), run.folder / "data.safetensors"
    save_dataset(path, Dataset(images[:10], images, ("a", "b", "c")), {"checksum": ""})
    return path


def stored(run, name, model):
    save_model(model, run.folder / name)
    return run.folder / name


def shown(plot, rows):
    images = [panel.images[0].get_array() for panel in plot.figure.axes]
    return np.array(images).reshape(rows, -1, 4)


def test_figure_1_0_2(run):
    darkening.darken(run, Darkening(), data(run), run.folder / "out")
    plot = darkened_images.figure_1_0_2(
        DatasetView(preset="", dataset_label=""), run.folder / "out"
    )
    radii = (0, 2, 4, 8, 16, 32, 64, 128, 255)
    for row, panel, radius in zip(shown(plot, 9), plot.figure.axes[::10], radii, strict=True):
        assert panel.get_ylabel().endswith(f" {radius}/255")
        expected = (IMAGES - np.array([1, 0, 1, 0]) * radius / 255).clip(min=0)
        assert row[:5] == pytest.approx(expected, abs=1e-6)


def gallery(run, path, models, **options):
    paths = {name: stored(run, name, model) for name, model in models.items()}
    examples.attack_examples(run, GalleryAttack(size=5, **options), path, paths, run.folder / "out")
    view = DatasetView(preset="", dataset_label="", models={name: name.title() for name in models})
    plot = adversarial_examples.figure_4_3_1(view, run.folder / "out")
    frames = [panel.spines["top"].get_visible() for panel in plot.figure.axes]
    return plot, np.reshape(frames, (-1, 5))


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_figure_4_3_1(run, norm):
    weights = {"up": np.array([3.0, 4, 0, 0]), "down": np.array([0.0, 0, -4, 3])}
    models = {name: LinearClassifier(torch.tensor(w), 0.0) for name, w in weights.items()}
    plot, frames = gallery(run, data(run), models, eps=0.1, norm=norm)
    assert [panel.get_ylabel() for panel in plot.figure.axes[::5]] == ["Clean", "Up", "Down"]
    clean, *attacked = shown(plot, 3)
    assert clean == pytest.approx(IMAGES)
    for row, framed, w in zip(attacked, frames[1:], weights.values(), strict=True):
        worst = IMAGES - 0.1 * SIGNS[:, None] * (w / 5 if norm == "l2" else np.sign(w))
        assert row == pytest.approx(worst, abs=1e-5)
        assert framed.tolist() == (SIGNS * (worst @ w) > 0).tolist()


def test_the_gallery_takes_twenty_steps_of_a_tenth_of_the_radius(run, monkeypatch):
    calls = []
    monkeypatch.setattr(examples, "plain_pgd", lambda _, __, x, y, *rest: calls.append(rest) or x)
    gallery(run, data(run), {"any": LinearClassifier(torch.ones(4), 0.0)}, eps=1.5)
    assert calls == [(1.5, 20, 0.15)]


def test_the_gallery_frames_the_right_images_among_three_classes(run):
    members = [LinearClassifier(torch.eye(4)[k], float(k == 0)) for k in range(3)]
    plot, frames = gallery(run, data(run, positive=()), {"all": OneVsRest(members)}, eps=0.1)
    clean, attacked = shown(plot, 2)
    assert frames[1].tolist() == (CLASSES[FIRST] == 0).tolist()
    assert ((attacked - clean)[range(5), CLASSES[FIRST]] < 0).all()


@pytest.mark.parametrize("reach", [0.25, 1.5])
def test_figure_4_5_1_measures_the_distance_to_a_sphere(run, reach):
    """The larger sphere lies outside the pixel box, and beyond the thesis's search."""
    model = KernelClassifier(
        RBF(2), torch.full((1, 4), 0.5), torch.ones(1), -np.exp(-(reach**2) / 4)
    )
    path = stored(run, "rbf", model)
    rbf_margins.measure_margins(run, MarginScatter(size=5), data(run), path, run.folder / "out")
    frame, header = read_frame(run.folder / "out")
    lengths = np.linalg.norm(IMAGES - 0.5, axis=1)
    assert header["beyond_search_radius"] == (5 if reach > 1 else 0)
    error = header["bisection_error"] if reach > 1 else 1e-6
    assert frame["data_free"].to_numpy() == pytest.approx(SIGNS * (reach - lengths), abs=error)
    scores = np.exp(-(lengths**2) / 4) - np.exp(-(reach**2) / 4)
    assert frame["geometric"].to_numpy() == pytest.approx(SIGNS * scores, abs=1e-6)
    assert np.isinf(frame["data_box"]).all() == (reach > 1)


@pytest.mark.parametrize(
    ("kernel", "level", "claims"),
    [(Laplace(1), np.exp(-0.25), 3), (Polynomial(2), 4, 1), (NTK(), 3, 1)],
)
def test_figure_4_5_1_takes_any_kernel(run, kernel, level, claims):
    model = KernelClassifier(kernel, torch.full((1, 4), 0.5), torch.ones(1), -level)
    path = stored(run, "rbf", model)
    rbf_margins.measure_margins(run, MarginScatter(size=5), data(run), path, run.folder / "out")
    frame, header = read_frame(run.folder / "out")
    length = float(kernel(model.centres, model.centres).sqrt())
    scores = model(torch.from_numpy(IMAGES)).numpy()
    assert frame["geometric"].to_numpy() == pytest.approx(SIGNS * scores / length, abs=1e-6)
    assert (
        np.isfinite(frame["data_free"]).all()
        and (frame["data_free"] * frame["geometric"] > 0).all()
    )

    measured = [Margins("data", "Data", 1, {}, frame, header | {"settings": {"model": "rbf"}})]
    for plot in (scatter.plot_margins, scatter.plot_box, scatter.plot_certificates):
        labels = [line.get_label() for line in plot(measured).axes[0].lines]
        assert ("Theorem 4.4.4" in labels) == (claims == 3)
    assert "RBF" not in scatter.describe_margins(measured, "data_free")
    found = list(margin_claims(measured[0], []))
    assert len(found) == claims and "not the thesis's RBF SVM" in found[-1].reason


def test_the_search_has_the_thesiss_radii():
    assert [rbf_margins.search_radius(pixels) for pixels in (28 * 28, 3 * 32 * 32)] == [2, 4]


def test_bisection_on_the_exponents_agrees_with_bisection_on_the_model():
    centres, start, end = PIXELS[:150].flatten(1).double().split(50)
    model = KernelClassifier(RBF(0.2), centres, torch.tensor([1.0, -1.0]).repeat(25), 0.01)
    predicted = model(start).sign()
    crossing = model(end).sign() != predicted
    point = bisect(Victim(model, (4,)), start, predicted, end, rounds=32)
    expected = (point - start).norm(dim=1).where(crossing, torch.inf)
    assert 0 < crossing.sum() < 50
    assert rbf_margins._bisect_segments(model, start, end, predicted) == pytest.approx(
        expected, abs=1e-8
    )
