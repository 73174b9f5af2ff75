import sys

import pytest
import torch
from torch import nn

from advsimple.data.dataset import Dataset, Examples
from advsimple.errors import InputError
from advsimple.models.custom import wrap_module
from advsimple.models.load import load_model
from advsimple.models.network import NetworkClassifier
from advsimple.models.save import save_model
from advsimple.models.user.factory import load_callable

# Class k lights pixel k, so the pixels themselves are a perfect network's logits.
CLASSES = torch.arange(48) % 12
IMAGES = torch.eye(12)[CLASSES].view(48, 3, 2, 2)
NAMES = tuple(map(str, range(12)))


def dataset(positive=(6, 7, 8, 9, 10, 11), negative=None):
    examples = Examples(IMAGES, CLASSES, positive, negative)
    return Dataset(examples, examples, NAMES)


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def factory(tmp_path):
    """Return the name of a module without parameters that computes `expression` of logits z."""

    def factory(expression):
        (tmp_path / "net.py").write_text(
            "import torch, types\n"
            "class Net(torch.nn.Module):\n"
            "    def forward(self, x):\n"
            "        z = 5 * x.flatten(1)\n"
            f"        return {expression}\n"
        )
        return f"{tmp_path}/net.py:Net"

    return factory


@pytest.mark.parametrize(
    "expression",
    [
        "z",
        "z, x",
        "{'logits': z}",
        "types.SimpleNamespace(logits=z)",
        "z[..., None, None]",
        "z.squeeze()",
        "z.softmax(1)",
        "z.log_softmax(1)",
        "torch.stack([z[:, :6].amax(1), z[:, 6:].amax(1)], 1).softmax(1)",
        "(z[:, 6:].amax(1) - z[:, :6].amax(1)).squeeze()",
    ],
)
def test_every_kind_of_output_gives_the_difference_of_logits(factory, expression, caplog):
    model = wrap_module(factory(expression), {}, None, dataset())
    expected = 5.0 * dataset().train.signs()
    torch.testing.assert_close(model(IMAGES), expected)
    torch.testing.assert_close(model(IMAGES[:1]), expected[:1])
    assert model.report["warnings"] == [] and not caplog.text


def test_one_sigmoid_output_passes_through(factory):
    model = wrap_module(factory("z[:, :1].sigmoid()"), {}, None, dataset())
    assert torch.equal(model(IMAGES), (5 * IMAGES[:, 0, 0, 0]).sigmoid())


def test_imagefolders_class_order_is_told_with_a_remedy_that_works(factory, caplog):
    as_text = "z[:, sorted(range(12), key=str)]"
    (sentence,) = wrap_module(factory(as_text), {}, None, dataset()).report["warnings"]
    assert "40 right in that order and 0 in ours" in sentence and sentence in caplog.text
    mended = factory(as_text + sentence.partition("return logits")[2].rstrip("."))
    assert torch.equal(wrap_module(mended, {}, None, dataset(()))(IMAGES).argmax(1), CLASSES)


def test_a_dropped_class_is_on_neither_side():
    model = NetworkClassifier({}, nn.Identity(), [0], [2])
    logits = torch.tensor([[1.0, 9.0, 0.5, 7.0]] * 2)
    assert model(logits).tolist() == [0.5, 0.5]
    inf = torch.inf
    expected = [[inf, inf, 0.5, inf], [-0.5, inf, inf, inf]]
    assert model.leads(logits, torch.tensor([1, -1])).tolist() == expected


def test_normalisation_sides_and_softmax_survive_saving(factory, tmp_path):
    mean, std = [0.1, 0.2, 0.3], 2
    model = wrap_module(factory("z.softmax(1)"), {}, None, dataset((3,), (8,)), mean, std)
    save_model(model, tmp_path / "model.safetensors")
    logits = 5 * ((IMAGES - torch.tensor(mean).view(3, 1, 1)) / std).flatten(1)
    loaded = load_model(tmp_path / "model.safetensors", run_factory=True)
    torch.testing.assert_close(loaded(IMAGES), logits[:, 3] - logits[:, 8])


def test_an_importable_factory_takes_weights_and_warns_without_them(tmp_path, caplog):
    name, arguments = "torch.nn:Conv2d", {"in_channels": 3, "out_channels": 2, "kernel_size": 2}
    saved = nn.Conv2d(**arguments)
    torch.save(saved.state_dict(), tmp_path / "net.pt")
    model = wrap_module(name, arguments, tmp_path / "net.pt", dataset())
    torch.testing.assert_close(model(IMAGES), saved(IMAGES).diff(dim=1).flatten())
    assert not caplog.text
    (sentence,) = wrap_module(name, arguments, None, dataset()).report["warnings"]
    assert "no `weights`" in sentence and sentence in caplog.text

    save_model(model, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="run_factory"):
        load_model(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    ("expression", "changes", "cause"),
    [
        ("z[:, :5]", {}, "5 scores an image, not 1, 2 or 12"),
        ("z[:, :2]", {"dataset": dataset(())}, "2 scores an image, not 12"),
        ("z @ torch.ones(5, 2)", {}, r"cannot take images of shape \(3, 2, 2\)"),
        ("{'scores': z}", {}, "returns dict"),
        ("z", {"arguments": {"width": 3}}, "fails with the arguments"),
        ("z", {"mean": [0.5, 0.5]}, "one for each channel"),
        ("z", {"std": 0}, "positive"),
        ("z", {"mean": [125, 123, 114]}, "divide"),
        ("z +", {}, "cannot be imported.*SyntaxError"),
    ],
)
def test_a_network_that_cannot_work_is_refused(factory, expression, changes, cause):
    given = {"arguments": {}, "weights": None, "dataset": dataset(), **changes}
    with pytest.raises(InputError, match=cause):
        wrap_module(factory(expression), **given)


@pytest.mark.parametrize("is_package", [True, False])
def test_relative_imports_reach_the_files_own_neighbours(tmp_path, is_package):
    for value in (1, 2):
        # Its name is also a standard package's, and the other copy's.
        (inner := tmp_path / str(value) / "json/nets").mkdir(parents=True)
        if is_package:
            (inner / "__init__.py").touch()
            (inner.parent / "__init__.py").touch()
        (inner.parent if is_package else inner).joinpath("sizes.py").write_text(f"SIZE = {value}")
        dots = ".." if is_package else "."
        (inner / "my-net.py").write_text(f"from {dots}sizes import SIZE\ndef size(): return SIZE")
        assert load_callable(f"{inner}/my-net.py:size")() == value


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("net.py", "must be written as"),
        ("absent.py:build", "does not exist"),
        ("absent:build", "named by its path"),
        ("math:pi", "no class or function named 'pi'"),
    ],
)
def test_a_name_that_leads_to_no_function_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load_callable(name)
