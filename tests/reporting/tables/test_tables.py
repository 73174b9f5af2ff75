import pandas as pd

from advsimple.reporting.results import Result
from advsimple.reporting.retraining import Retrained
from advsimple.reporting.tables.accuracy import accuracy_row, table_4_2
from advsimple.reporting.tables.retraining import table_5_1
from advsimple.reporting.tables.table import Table, read_csv, text, write_table

# Four images get the strongest attack. The fourth is misclassified, with a large radius.
RUN = pd.DataFrame(
    {
        "label": [1, 1, -1, 1, -1],
        "score": [2, 1, -1, -3, -1],
        "correct": [True, True, True, False, True],
        "pgd_robust": [True, True, True, False, True],
        "attacked": [True, True, True, True, False],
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


def test_the_thesis_stands_beside_ours_and_suspect_rows_are_named():
    table = table_4_2(
        [RESULT], [{"dataset": "mnist", "model": "rbf", "natural": 97.72, "robust": 0}]
    )
    assert table.cells()[0][3:7] == ["75.0 [30.1, 95.4]", "97.72", "50.0 [15.0, 85.0]", "0.00"]
    assert "did not converge" in table.note
    assert "gradients vanished on 1" in table.note


def test_the_peak_is_the_best_evaluation_and_the_chosen_checkpoint_is_apart():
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
    ).reset_index()
    keys = {"base": "robust", "last_layer_only": True, "reinitialised": False}
    cells = dict.fromkeys(("natural_init", "robust_init", "robust_peak", "robust_peak_train"))
    retrained = Retrained(keys | {"norm": "linf", "eps": 8 / 255}, 10, 100, [run])
    (row,) = table_5_1([retrained], [keys | cells], "Data").rows
    assert [row[key] for key in ("robust_init", "robust_peak", "chosen_robust")] == [0, 100, 0]


def test_text_stays_text_in_every_format(tmp_path):
    table = Table(
        [{"label": "=1|<b>[x](y) 5%\n\\input", "model": "NA"}], [text("Name", "label")], ""
    )
    paths = [tmp_path / f"table.{kind}" for kind in ("csv", "md", "tex")]
    write_table(table, paths, "quick")
    (row,) = read_csv(paths[0])
    assert (row["label"][:3], row["model"]) == ("'=1", "NA")
    assert r"| =1\|\<b\>[x\](y) 5% \\input |" in paths[1].read_text()
    assert r"5\% \textbackslash{}input \\" in paths[2].read_text()
