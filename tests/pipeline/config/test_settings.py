import math
import runpy

import pytest
from study import ROOT, plan_of, settings_of

from advsimple.errors import InputError
from advsimple.pipeline.config.files import read_given, read_yaml, refuse_repeated_flags
from advsimple.runtime import extras


@pytest.mark.parametrize("preset", ["quick", "Laptop", " FULL ", "thesis"])
def test_every_preset_has_the_thesiss_rows_and_settings(preset):
    settings = settings_of(preset=preset)
    printed = (ROOT / "config/thesis/table_4_2.csv").read_text().splitlines()[1:8]
    for dataset in settings.models.keys() - {"mnist10"}:
        models = settings.models[dataset]
        shown = [
            m.name
            for m in settings.listed("table_4_2")
            if m.dataset == dataset and m.listing.replication
        ]
        assert shown == [row.split(",")[1] for row in printed]
        large = 1000 if dataset == "mnist" else 10
        assert [models[name].method.absolute_C for name in shown[:3]] == [0.1, large, large]
        assert models["laplace_rff"].method.features == 4096


def test_the_key_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_keys.py"))["page"]()
    assert page == (ROOT / "docs/keys.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("typed", "value"), [("8/255", 8 / 255), ("1e-3", 1e-3), ("1.0e3", 1000), (" 2 ", 2)]
)
def test_numbers_as_people_type_them(typed, value):
    assert settings_of(table_5_1={"eps": typed}).config.table_5_1.eps == value


def test_words_and_lists_as_people_type_them():
    settings = settings_of(
        seeds="0, 1", test_size="All", device="CPU", models={"rbf": {"C": "inf"}}
    )
    config = settings.config
    assert (config.seeds, config.test_size, config.device) == ((0, 1), None, "cpu")
    assert list(settings.models["mnist"]["rbf"].method.C) == [math.inf]


def test_labels_and_paths_stay_as_typed(tmp_path):
    text = """
datasets:
  mnist: &base {positive: [010, 1_0, 1:30], label: 1.10, eps: 1.0e-3}
  007: {<<: *base, source: mlxtend, negative: [no]}
shards: 010
models: {net: {method: module, factory: "torch.nn:Flatten", arguments: {start_dim: 1}}}
"""
    (tmp_path / "mine.yaml").write_text(text)
    settings = settings_of(**read_given([tmp_path / "mine.yaml"], ["data_dir=2024_01"]))
    entry = settings.datasets["007"]
    assert (entry.positive, entry.negative) == (("010", "1_0", "1:30"), ("no",))
    assert (entry.label, entry.eps, settings.config.shards) == ("1.10", 0.001, 10)
    assert settings.config.data_dir == "2024_01"
    assert settings.models["mnist"]["net"].method.arguments == {"start_dim": 1}


def test_a_file_is_read_again_once_edited_and_each_reader_gets_its_own_copy(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("photo: {steps: 3}")
    read_yaml(file)["photo"].clear()
    assert read_yaml(file) == {"photo": {"steps": "3"}}
    file.write_text("photo: {steps: 4}")
    assert read_yaml(file) == {"photo": {"steps": "4"}}


def test_an_alias_bomb_is_refused():
    lines = ["a0: &a0 [1]", *(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(30))]
    with pytest.raises(InputError, match="100,000 values"):
        read_yaml("\n".join(lines))


@pytest.mark.parametrize("text", ["models: {a: {}}\nmodels: {b: {}}", "models: {a: {C: 1, C: 2}}"])
def test_a_repeated_key_is_refused(text):
    with pytest.raises(InputError, match=r'duplicate key "(models|C)"'):
        read_yaml(text)


def test_a_factorys_arguments_keep_their_types():
    text = "arguments: {n: 010, y: 1e-3, bias: no, word: 'no', axis: y, sizes: [1, 2]}"
    expected = {"n": 10, "y": 0.001, "bias": False, "word": "no", "axis": "y", "sizes": [1, 2]}
    assert read_yaml(text) == {"arguments": expected}


def test_nested_keys_on_the_command_line_are_laid_over_the_files(tmp_path):
    (tmp_path / "mine.yaml").write_text("photo: {steps: 3, eps: 0.1}")
    given = read_given([tmp_path / "mine.yaml"], ["photo={eps: 0.2}", "name='010'"])
    assert given == {"photo": {"steps": "3", "eps": "0.2"}, "name": "010"}


def test_a_users_key_beats_a_presets_more_specific_one():
    settings = settings_of(preset="laptop", train_size=500, methods={"network": {"epochs": 7}})
    method = settings.models["cifar10"]["natural_nn"].method
    assert (method.train_size, method.epochs, method.architecture) == (500, 7, "resnet")


@pytest.mark.parametrize("keys", [{"C": [1, 2]}, {"per_dataset": {"mnist": {"C": [1, 2]}}}])
def test_a_users_candidates_for_c_displace_the_thesiss_training(keys):
    models = settings_of(models={"rbf": keys, "rbf_rff": keys}).models["mnist"]
    assert (models["rbf"].method.absolute_C, models["rbf_rff"].method.trainer) == (None, "svm")


def test_a_users_photo_keys_are_laid_over_the_presets_like_any_others():
    photo = settings_of(preset="full", photo={"steps": 3}).config.photo
    assert (photo.classifier, photo.steps) == ("zero_shot", 3)


def test_a_home_path_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my é.npz").touch()
    plan = plan_of(datasets={"mine": {"source": "npz", "path": "~/my é.npz", "eps": 1}})
    assert plan.measurements.data("mine").job.inputs["files"] == [tmp_path / "my é.npz"]


def test_a_missing_extra_is_named_before_any_download(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    plan = plan_of(preset="thesis", solver="thundersvm")
    plan.check_extras(plan.job("figure_2_3_1"))
    with pytest.raises(InputError, match="--extra thunder --extra zoo"):
        plan.check_extras(plan.job("table_4_2"))


def test_an_unknown_key_lists_the_valid_ones_and_suggests_only_a_close_one():
    with pytest.raises(InputError, match=r"'colour' is unknown\. Valid: .*eps.*label"):
        settings_of(datasets={"mnist": {"colour": 1}})


def sweep(**values):
    return {"sweeps": {"mine": {"model": "rbf", "values": values}}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data_dri": "x"}, "'data_dri'.*Did you mean 'data_dir'"),
        ({"data_dir": 202401}, r"data_dir.*\./"),
        ({"models": {"rbf": {"sigm": 3}}}, "'sigm'.*'sigma'"),
        ({"models": {"rbf": {"epochs": 3}}}, "method svm.*'epochs'"),
        ({"models": {"rbf": {"seed": 3}}}, "'seed' is unknown"),
        ({"models": {"rbf": {"kernel": "rfb"}}}, "'rfb'.*'rbf'"),
        ({"models": {"rbf": None}}, "figure_4_5_1.model"),
        ({"models": {"new": {"kernel": "rbf"}}}, "models.new.*method"),
        ({"models": {"../x": {"method": "svm"}}}, "only letters"),
        ({"models": {"z": {"method": "zoo"}}}, "CIFAR-10"),
        ({"models": {"m": {"method": "module", "factory": "absent_library:f"}}}, "no module"),
        ({"models": {"rbf_rff": {"features": "1e9"}}}, "features.*65536"),
        ({"attacks": {"mine": f"{ROOT}/tests/problems.py:absent"}}, "defines no 'absent'"),
        ({"datasets": {"mnist": {"eps": -1}}}, "datasets.mnist.eps"),
        ({"datasets": {"mnist": {"eps": "1/0"}}}, "datasets.mnist.eps"),
        ({"datasets": {"mnist": {"eps": math.nan}}}, "datasets.mnist.eps"),
        ({"datasets": {"mnist": {"positive": 3, "negative": 3}}}, "both positive and negative"),
        ({"datasets": {"mnist": {"positive": 3, "classes": "all"}}}, "has no sides"),
        ({"datasets": {"mnist": None}}, "at least one"),
        ({"datasets": {"x": {"source": "npz", "path": "absent.npz", "eps": 1}}}, "does not exist"),
        ({"datasets": "mnist"}, "datasets"),
        ({"models": None}, "models"),
        ({"datasets": {"mnist": {"eps": {"l2": 8, "linf": 8}}}}, "write 8/255"),
        ({"margin_study": None}, "margin_study"),
        ({"name": "store"}, "Choose another name"),
        ({"seeds": [0, 0]}, "seeds"),
        ({"shards": 100_000}, "shards.*1000"),
        ({"shards": 1000, "seeds": [0, 1]}, "limit is 20,000"),
        ({"threads": 1.5}, "threads"),
        ({"device": "gpu"}, "device: 'gpu'.*auto, cpu, cuda"),
        (sweep(bandwith=[1]), "Did you mean 'bandwidth'"),
        (sweep(degree=[1.5]), "sweeps.mine.values.degree"),
        (sweep(sigma=list(range(1, 50)), C=list(range(1, 50))), "at most 1,000 points"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(given, message):
    with pytest.raises(InputError, match=message) as error:
        plan = plan_of(**given)
        for name in plan.targets:
            plan.job(name)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"models": {"mine": {"method": "svm", "gamma": 0.05}}}, "mine.gamma .* polynomial"),
        ({"models": {"rbf": {"sigma": 3, "bandwidth": 0.5}}}, "rbf.bandwidth"),
        ({"models": {"rbf": {"C": 3, "absolute_C": 5}}}, "rbf.C"),
        ({"models": {"linear": {"per_dataset": {"mnist": {"sigma": 1}}}}}, "mnist.sigma"),
        ({"models": {"natural_nn": {"eps": 1}}}, "an `adversary`"),
        ({"models": {"laplace_l2_rff": {"epochs": 3}}}, "trainer: adam"),
        ({"models": {"poly2": None}, "methods": {"svm": {"degree": 3}}}, "methods.svm.degree"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        settings_of(**given)


def test_a_key_that_some_model_uses_is_accepted():
    assert settings_of(methods={"svm": {"degree": 3}}).models["mnist"]["poly2"].method.degree == 3


def test_a_second_flag_may_not_drop_the_first():
    refuse_repeated_flags(["all", "--configfile", "a", "--configfile", "a", "b", "-C", "x=1"])
    for flag, words in ("--config", "preset=full seeds=1"), ("--configfile", "a.yaml b.yaml"):
        first, second = words.split()
        with pytest.raises(InputError, match=f"Write {flag} {words}"):
            refuse_repeated_flags([flag, first, "--cores", "2", flag, second])


def test_a_sweep_takes_any_key_and_its_own_seeds():
    values = {"architecture": "mlp", "widths": [[8], [8, 8]], "flip": [True, False]}
    plan = plan_of(sweeps={"net": {"model": "natural_nn", "values": values, "seeds": [3, 4]}})
    job = plan.job("sweep_net")
    assert [point for group in job.options.groups.values() for point in group.values][1:3] == [
        {"architecture": "mlp", "widths": 8, "flip": "false"},
        {"architecture": "mlp", "widths": "[8, 8]", "flip": "true"},
    ]
    assert [parent.options.points[0]["seed"] for parent in job.parents] == [3, 4] * 4
    with pytest.raises(InputError, match="degree would have no effect"):
        plan_of(sweeps={"rbf": {"values": {"degree": [2, 3]}}}).job("sweep_rbf")


def test_only_networks_that_replace_the_thesiss_are_stand_ins():
    def stand_ins(**given):
        settings = plan_of(**given).settings
        models = settings.listed("table_4_2", "audit")
        return {f"{m.dataset}/{m.name}" for m in models if settings.label(m).endswith("(stand-in)")}

    assert stand_ins(preset="thesis") == set()
    assert stand_ins(preset="full") == {"cifar10/natural_nn", "cifar10/robust_nn"}
    assert stand_ins() == {"mnist/natural_nn", "mnist/robust_nn"}


def test_the_limit_on_jobs_counts_sweeps():
    values = {"bandwidth": list(range(1, 1001)), "absolute_C": [1]}
    with pytest.raises(InputError, match="100,000 fits"):
        plan_of(sweeps={"rbf": {"seeds": list(range(100)), "values": values}})


def test_a_data_set_can_have_threats_in_both_norms():
    entry = {"eps": {"linf": "8/255", "L2": [0.5, 1]}}
    threats = settings_of(datasets={"mnist": entry}).datasets["mnist"].threats
    assert threats == [("linf", 8 / 255), ("l2", 0.5), ("l2", 1)]
    with pytest.raises(InputError, match="remove `norm`"):
        settings_of(datasets={"mnist": entry | {"norm": "l2"}})
