import math
from pathlib import Path

import pytest

from advsimple.errors import InputError
from advsimple.settings.fingerprint import code_hash
from advsimple.settings.load import load_settings

CONFIG = Path(__file__).parents[2] / "config"


def load(**overrides):
    return load_settings(CONFIG, overrides)


@pytest.mark.parametrize("preset", ["quick", "Laptop", " FULL ", "thesis"])
def test_every_preset_has_the_thesis_rows(preset):
    settings = load(preset=preset)
    reported = (CONFIG / "thesis/table_4_2.csv").read_text().splitlines()[1:8]
    for dataset in settings.datasets:
        assert settings.models(dataset, "table_4_2")[:7] == [row.split(",")[1] for row in reported]


@pytest.mark.parametrize(
    ("typed", "value"), [("8/255", 8 / 255), ("1e-3", 1e-3), ("1.0e3", 1000), (" 2 ", 2)]
)
def test_numbers_as_people_type_them(typed, value):
    assert load(table_5_1={"eps": typed}).config["table_5_1"]["eps"] == value


def test_words_and_lists_as_people_type_them():
    config = load(seeds="0, 1", test_size="All", device="CPU", models={"rbf": {"C": "inf"}}).config
    assert (config["seeds"], config["test_size"], config["device"]) == ([0, 1], None, "cpu")
    assert config["models"]["rbf"]["C"] == [math.inf]


def test_a_users_key_beats_a_presets_more_specific_one():
    settings = load(preset="laptop", train_size=500, methods={"network": {"epochs": 7}})
    entry = settings.entry("cifar10", "natural_nn")
    assert (entry["train_size"], entry["epochs"], entry["architecture"]) == (500, 7, "resnet")


def test_a_home_path_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my é.npz").touch()
    assert (
        "mine"
        in load(datasets={"mine": {"source": "npz", "path": "~/my é.npz", "eps": 1}}).datasets
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"models": {"rbf": {"sigm": 3}}}, "'sigm'.*'sigma'"),
        ({"models": {"rbf": {"epochs": 3}}}, "method svm.*'epochs'"),
        ({"models": {"rbf": {"kernel": "rfb"}}}, "'rfb'.*'rbf'"),
        ({"models": {"rbf": None}}, "figure_4_5_1.model"),
        ({"models": {"new": {"kernel": "rbf"}}}, "models.new.*method"),
        ({"models": {"../x": {"method": "svm"}}}, "only letters"),
        ({"models": {"z": {"method": "zoo"}}}, "CIFAR-10"),
        ({"datasets": {"mnist": {"eps": -1}}}, "datasets.mnist.eps"),
        ({"datasets": {"mnist": {"eps": "1/0"}}}, "datasets.mnist.eps"),
        ({"datasets": {"mnist": {"eps": math.nan}}}, "datasets.mnist.eps"),
        ({"datasets": {"mnist": None}}, "at least one"),
        ({"datasets": {"x": {"source": "npz", "path": "absent.npz", "eps": 1}}}, "does not exist"),
        ({"datasets": "mnist"}, "datasets"),
        ({"models": None}, "models"),
        ({"photo": None}, "photo"),
        ({"seeds": [0, 0]}, "seeds"),
        ({"threads": 1.5}, "threads"),
        ({"device": "gpu"}, "device: 'gpu'.*Did you mean"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(overrides, message):
    with pytest.raises(InputError, match=message) as error:
        load(**overrides)
    assert "\n" not in str(error.value)


def test_the_code_hash_follows_indirect_imports_and_nothing_else(tmp_path):
    def hashed(name, **changes):
        files = {"main": "import a", "a": "def f():\n    from b import x", "b": "x = 1", "c": ""}
        (tmp_path / name).mkdir()
        for module, text in (files | changes).items():
            (tmp_path / name / f"{module}.py").write_text(text)
        return code_hash(tmp_path / name / "main.py", (tmp_path / name,))

    assert (
        hashed("plain") == hashed("unused", c="y = 2") == hashed("prose", b='"""Doc."""\nx=1 # x')
    )
    assert hashed("edited", b="x = 2") != hashed("again")
