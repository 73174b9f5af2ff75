from types import SimpleNamespace

from markupsafe import escape

from advsimple.reporting.report import _topic_lines
from advsimple.reporting.verdicts import Claim
from advsimple.studies.margins.claims import BOUND, LOOSE
from advsimple.studies.replication import claims as replication
from advsimple.studies.retraining.claims import ROBUST_EMBEDDING
from advsimple.studies.robust_kernels import claims as robust_kernels

LABELS = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
NAMES = {"dataset": "mnist", "dataset_label": "MNIST", "model": "ours", "label": "<b>Ours</b>"}
TASK = NAMES | {"norm": "l2", "eps": 2, "anchor": "row"}


def claim(topic, dataset, verdict):
    return Claim("", dataset, "", "", verdict, "", "", topic)


def texts(lines, part):
    ranked = sorted(lines, key=lambda line: line.rank)
    return [escape(line.text).striptags() for line in ranked if line.part == part]


def summary(study, part, claims=(), **tables):
    return texts(study.summary(SimpleNamespace(tables=tables), claims), part)


def test_a_topic_is_as_strong_as_its_weakest_claim_on_each_data_set():
    claims = [
        claim(BOUND.topic, "mnist", "reproduced"),
        claim(LOOSE.topic, "mnist", "inconclusive"),
        claim(BOUND.topic, "cifar10", "reproduced"),
        claim(robust_kernels.LOSSES.topic, "mnist", "differs"),
        claim(ROBUST_EMBEDDING.topic, "cifar10", "supported"),
    ]
    lines = list(_topic_lines(claims, LABELS))
    undecided, margins, embeddings = texts(lines, "A")
    assert undecided.startswith("On MNIST, does")
    assert margins.startswith("On CIFAR-10, an RBF")
    assert "with stand-ins" in embeddings
    assert "but one of them does" in texts(lines, "B")[0]


def test_only_comparable_cells_are_counted():
    verdicts = "reproduced", "reproduced", "differs", "not comparable"
    cells = [claim(replication._EXACT_CELLS, "mnist", verdict) for verdict in verdicts]
    assert "2 of the 3 accuracies" in summary(replication, "held", cells)[0]
    assert summary(replication, "held", cells[3:]) == []


def certified(value, group="beyond"):
    ends = {"all_certified_low": value - 10, "all_certified_high": value + 10}
    return TASK | ends | {"group": group, "all_certified": value, "all_n": 100, "all_trivial": 50}


def test_the_opening_claims_only_what_was_measured():
    rows, topic = (
        [*map(certified, (55, 70, 65)), certified(90, "curved")],
        robust_kernels.TRIVIAL.topic,
    )
    assert summary(robust_kernels, "new", robust_kernels=rows[:1]) == []
    assert "90.0%" in summary(robust_kernels, "new", robust_kernels=rows)[0]
    undecided, refuted = ([claim(topic, "mnist", each)] for each in ("inconclusive", "refuted"))
    assert summary(robust_kernels, "failed", undecided, robust_kernels=rows) == []
    # A model behind the pixel curve is no classical one, so it refutes nothing.
    assert "70.0%" in summary(robust_kernels, "failed", refuted, robust_kernels=rows)[0]
    assert "“<b>Ours</b>”" in summary(robust_kernels, "B", robust_kernels=rows)[0]


def test_an_overstated_accuracy_links_to_both_tables():
    row = TASK | {"replicated_robust": 88.09, "robust": 82.5, "robust_high": 83.2}
    tables = {"table_4_2": [row | {"stand_in": False}], "audit": [row | {"anchor": "audited"}]}
    line, _ = replication.summary(SimpleNamespace(tables=tables), [])
    assert 'href="#row">88.09<' in line.text
    assert 'href="#audited">82.5<' in line.text
