import pandas as pd
from study import ROOT

from advsimple.reporting.results import Result
from advsimple.studies.robust_kernels import show as module


def test_ours_is_on_every_test_image_and_ranked_among_the_figures_for_its_radius(monkeypatch):
    run = pd.DataFrame(
        {"certified": [2, 2, 2, 1, 2], "correct": [True] * 4 + [False], "label": range(5)}
    )
    run = run.assign(attacked=[True] + [False] * 4, robust=True, pgd_robust=True)
    run = run.assign(searched=False, distance=9.0, stalled=False, unfinished=False)
    ours = Result("mnist10", "Ten", "centres", "Ours", "beyond", [run], 1.58, {})
    monkeypatch.setattr(module, "read_results", lambda *arguments, **keys: [ours])
    cells = module.records(None, {}, ROOT / "config/published_mnist.csv").cells()
    assert [row[2][:4] for row in cells] == ["79.8", "73.0", "62.8", "60.0"]
    assert [row[3] for row in cells] == ["probabilistic", *["deterministic"] * 3]
    assert cells[-1][4:] == ["80.0", "5", "This run"]
