import pandas as pd
import pytest
from study import ROOT, settings_of

from advsimple.pipeline.plan.study import DatasetsView, ModelsView, View
from advsimple.reporting.accuracy import accuracy, accuracy_row
from advsimple.reporting.results import Result
from advsimple.reporting.table import Table, number, read_csv, text
from advsimple.storage.frames import write_frame
from advsimple.studies.replication.show import attacks, audit, table_4_2
from advsimple.studies.replication.study import ReplicationView
from advsimple.studies.retraining import show as retraining
from advsimple.studies.retraining.show import retraining_diagnostics, table_5_1
from advsimple.studies.retraining.study import RetrainingView, table_rows
from advsimple.studies.sweeps.show import plot_sweep

# Four images get the strongest attack. The fourth is misclassified, with a large radius.
RUN = pd.DataFrame(
    {
        "index": range(5),
        "distance": [9, 9, 0.4, 0, 9],
        "label": [1, 1, -1, 1, -1],
        "score": [2, 1, -1, -3, -1],
        "correct": [True, True, True, False, True],
        "pgd_robust": [True, True, True, False, True],
        "attacked": [True, True, True, True, False],
        "searched": [True, True, True, True, False],
        "robust": [True, True, False, False, True],
        "certified": [0.6, 0.4, 0.1, 0.9, 0.7],
        "stalled": [False, True, False, False, False],
        "unfinished": False,
    }
)
RESULT = Result("mnist", "MNIST", "rbf", "RBF", "natural", [RUN], 0.5, {"converged": False})


def test_each_accuracy_counts_the_right_images():
    row = accuracy_row(RESULT)
    assert [row[key] for key in ("n", "natural", "pgd", "robust", "certified")] == [
        4,
        75,
        75,
        50,
        25,
    ]
    assert [row[key] for key in ("all_n", "all_pgd", "all_certified", "all_trivial")] == [
        5,
        80,
        40,
        60,
    ]
    assert "all_robust" not in row
    assert row["median_distance"] == 9


def stored(path, frame, **header):
    write_frame(path, frame, header)
    return path


def attacks_in(folder, run=RUN, eps=0.5):
    report = {"converged": False, "warnings": ["It has no weights."]}
    header = {
        "settings": {"eps": eps, "norm": "l2"},
        "report": report,
        "warnings": ["It is random."],
    }
    return [[stored(folder / f"{eps}.parquet", run, **header)]]


def view(balanced=False, **keys):
    names = {"dataset": "mnist", "dataset_label": "MNIST", "model": "rbf", "label": "RBF"}
    rows = {"mnist/rbf": names | {"group": "natural"} | keys}
    return ReplicationView(
        preset="quick", rows=rows, balanced=["mnist/rbf"] * balanced, has_thesis_c=balanced
    )


@pytest.mark.parametrize(
    ("balanced", "cells"), [(False, ("80.00", "75.00")), (True, ("75.00", "50.00"))]
)
def test_table_4_2_has_the_thesiss_layout_and_average(tmp_path, balanced, cells):
    verdicts = {
        "label": [1, 1, 1, -1, -1],
        "correct": [True, True, True, True, False],
        "attacked": [True, True, True, True, False],
        "robust": [True, True, True, False, False],
    }
    replication = stored(
        tmp_path / "replication", pd.DataFrame(verdicts), settings={"split": "test"}
    )
    inputs = {"mnist/rbf": [attacks_in(tmp_path)]}, {"mnist/rbf": [replication]}
    table = table_4_2(view(balanced=balanced), *inputs, ROOT / "config/thesis/table_4_2.csv")
    assert [column.title for column in table.columns] == [
        "Model",
        "MNIST, natural",
        "MNIST, robust",
    ]
    assert table.cells() == [["RBF", f"{cells[0]} (97.72)", f"{cells[1]} (0.00)"]]
    # The CSV starts with what the table shows, and its other columns keep their meaning.
    table.write([tmp_path / "table.csv"], View(preset="quick"))
    (row,) = read_csv(tmp_path / "table.csv")
    assert list(row.values())[:6] == ["RBF", "MNIST", float(cells[0]), 97.72, float(cells[1]), 0]
    assert (row["natural"], row["robust"]) == (75, 50)


def test_the_audit_has_intervals_no_heading_twice_and_every_doubt(tmp_path):
    table = audit(view(), {"mnist/rbf": [attacks_in(tmp_path)]})
    cells = dict(zip((column.title for column in table.columns), table.cells()[0], strict=True))
    assert len(cells) == len(table.columns)
    assert cells["Robust, 4 images"] == "50.0 [15.0, 85.0]"
    assert cells["Natural"].startswith("80.0")
    for doubt in ("did not converge", "gradients vanished on 1", "no weights", "is random"):
        assert doubt in table.note


def test_no_column_mixes_samples_and_a_stand_in_has_the_thesiss_values_beside_it(tmp_path):
    (other := tmp_path / "other").mkdir()
    names = {"model": "net", "label": "Net (stand-in)", "printed": (96.06, 85.16)}
    rows = view().rows | {"mnist/net": view(**names).rows["mnist/rbf"]}
    fewer = RUN.assign(attacked=[False, True, True, False, False])
    files = {"mnist/rbf": [attacks_in(tmp_path)], "mnist/net": [attacks_in(other, fewer)]}
    table = audit(ModelsView(preset="quick", rows=rows), files)
    titles = [column.title for column in table.columns]
    columns = dict(zip(titles, zip(*table.cells(), strict=True), strict=True))
    assert [cell[:4] for cell in columns["Robust, 4 images"]] == ["50.0", "-"]
    assert columns["Robust, 2 images"] == ("50.0 [9.5, 90.5]",) * 2
    assert columns["The thesis's"] == ("-", "96.06, 85.16")


def test_an_error_found_at_one_radius_counts_at_the_others(tmp_path):
    lucky = RUN.assign(distance=[0.3, 9, 9, 0, 9], robust=[False, True, True, False, True])
    table = audit(view(), {"mnist/rbf": [attacks_in(tmp_path), attacks_in(tmp_path, lucky, eps=1)]})
    assert [(row["eps"], row["robust"]) for row in table.rows] == [(0.5, 25), (1, 25)]


def test_table_5_1_and_its_curves(tmp_path):
    verdicts = {
        (0, "pgd"): [0, 0],
        (5, "pgd"): [1, 1],
        (9, "pgd"): [1, 0],
        (9, "strongest"): [0, 0],
    }
    run = pd.concat(
        pd.DataFrame(
            {"robust": robust, "correct": 1, "step": step, "attack": attack, "split": split}
        )
        for (step, attack), robust in verdicts.items()
        for split in ("test", "train")[: 2 if attack == "pgd" else 1]
    )
    losses = [9.0] * 16 + [3, 3, 2.5, 2.25]
    facts = {
        "classes": 10,
        "trivial": 10,
        "training_images": 100,
        "losses": losses,
        "doubts": ["it stalled"],
    }
    history = stored(tmp_path / "history", run, **facts)
    rest = run[:2].assign(split="rest of test", robust=1)
    other = stored(tmp_path / "other", pd.concat([run, rest]), **facts | {"losses": [2.5] * 20})
    every = table_rows(settings_of(), 0)
    rows = {name: every[name] for name in ("robust", "robust_reinitialised")}
    options = RetrainingView(preset="quick", dataset_label="Data", rows=rows, stand_ins=["robust"])
    histories = dict(zip(rows, ([history], [other]), strict=True))
    inputs = options, histories, ROOT / "config/thesis/table_5_1.csv"

    table = table_5_1(*inputs)
    assert table.cells()[0] == [
        *("Robust (stand-in)", "last layer", "kept"),
        *("100.0 (87.03)", "0.0 (53.5)", "100.0 (-)", "100.0 (-)"),
    ]
    assert (table.rows[1]["n"], table.rows[1]["robust_init"]) == (4, 50)
    assert "robust accuracy at the start is, row by row, 0.0, 0.0." in table.note
    keys = "chosen_robust", "loss", "loss_fall", "loss_gap", "converged"
    assert [table.rows[0][key] for key in keys] == [0, 2.375, 0.625, 0.125, False]
    details = retraining_diagnostics(*inputs)
    assert details.cells()[2][0] == "Constant"
    assert details.note.endswith("Suspect: row 2: it stalled.")

    accuracy, _, loss, _ = retraining.figure_retraining(*inputs).figure.axes
    curves = {line.get_label(): line.get_xydata().tolist() for line in accuracy.lines}
    assert curves["The thesis's start and peak"][:2] == [[0, 87.03], [0, 53.5]]
    assert curves["PGD-20, test"] == [[0, 0], [5, 100], [9, 50]]
    assert curves["Chosen, strongest attack"] == [[9, 0]]
    assert list(loss.lines[0].get_ydata()) == losses


def test_each_attack_is_counted_alone_and_against_the_others(tmp_path):
    survivors = {"pgd": [1, 0, 1, 0], "mine": [0, 0, 0, 0]}
    frame = pd.concat(
        pd.DataFrame(
            {"index": range(4), "correct": [True] * 3 + [False], "robust": map(bool, robust)}
        ).assign(model="rbf", attack=name, passes=3.0)
        for name, robust in survivors.items()
    )
    options = DatasetsView(
        preset="quick", datasets={"d": {"source": "mnist", "eps": 1}}, models={"d": {"rbf": "RBF"}}
    )
    rows = attacks(options, {"d": stored(tmp_path / "comparison", frame)}).rows
    assert [(row["attack"], row["broken"], row["unique"]) for row in rows] == [
        ("pgd", 1, 0),
        ("mine", 3, 2),
    ]


def test_a_sweeps_plot_has_a_line_for_each_other_value_and_marks_the_setting():
    points = [(1, 10, 5), (0.1, 10, 50), (1, 1000, 0), (0.1, 1000, 56)]
    rows = pd.DataFrame(points, columns=["width", "C", "robust"]).assign(
        dataset="d", dataset_label="D", natural=90, trivial=50, marked=[False, False, True, False]
    )
    natural, attacked = plot_sweep(rows, ["width", "C"], "Ours").axes
    curves = {line.get_label(): line.get_xydata().tolist() for line in attacked.lines}
    assert (natural.get_title(), attacked.get_title()) == ("Natural", "Robust")
    assert (curves["C = 1000"], curves["Ours"]) == ([[0.1, 56], [1, 0]], [[1, 0]])


def test_a_sweeps_plot_shows_the_spread_over_seeds_and_hides_no_point():
    rows = pd.DataFrame({"kernel": "rbf", "C": [1, 10], "median_distance_std": [0.25, 0.5]}).assign(
        dataset="d", dataset_label="D", median_distance=2, marked=False
    )
    (panel,) = plot_sweep(rows, ["kernel", "C"], "Ours").axes
    first, second = (bars.get_segments()[0] for bars in panel.collections)
    assert (first[:, 1].tolist(), second[:, 1].tolist()) == ([1.75, 2.25], [1.5, 2.5])
    assert panel.lines[0].get_xdata()[0] == first[0, 0] < second[0, 0]
    assert panel.get_ylim()[0] == 0


def test_text_stays_text_in_every_format(tmp_path):
    table = Table(
        [{"label": "=1|<b>[x](y) 5%\n\\input", "model": "NA"}], [text("Name", "label")], ""
    )
    paths = [tmp_path / f"table.{kind}" for kind in ("csv", "md", "tex")]
    table.write(paths, View(preset="quick"))
    (row,) = read_csv(paths[0])
    assert (row["label"][:3], row["model"]) == ("=1|", "NA")
    assert "'=1|" in paths[0].read_text()
    assert r"| =1\|\<b\>[x\](y) 5% \\input |" in paths[1].read_text()
    assert r"5\% \textbackslash{}input \\" in paths[2].read_text()


def test_a_tie_rounds_one_way_in_a_table_in_its_csv_and_in_a_figure(tmp_path):
    counts = range(7005, 8000, 10)
    table = Table([{"value": 100 * (k / 10_000)} for k in counts], [number("", "value", ".1f")], "")
    table.write([tmp_path / "ties.csv"], View(preset="quick"))
    quoted = [f"{row['value']:.1f}" for row in read_csv(tmp_path / "ties.csv")]
    assert [cell for (cell,) in table.cells()] == quoted
    drawn = (accuracy("value", [pd.Series(range(10_000)) < k])["value"] for k in counts)
    assert [f"{value:.1f}" for value in drawn] == quoted
