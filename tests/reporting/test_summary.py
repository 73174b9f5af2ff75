from advsimple.reporting.summary import summarise

LABELS = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
NO_ROWS = {"robust_kernels": [], "table_4_2": []}


def claim(name, dataset, verdict):
    return {"claim": name, "dataset": dataset, "verdict": verdict}


def texts(lines):
    return [line.text for line in lines]


def test_a_topic_is_as_strong_as_its_weakest_claim_on_each_data_set():
    claims = [
        claim("Theorem 4.4.4", "mnist", "reproduced"),
        claim("Section 4.5: the bound is not tight", "mnist", "inconclusive"),
        claim("Theorem 4.4.4", "cifar10", "reproduced"),
        claim("Section 4.7: the losses of section 4.6", "mnist", "differs"),
        claim("Section 5.1: robust embeddings", "cifar10", "supported"),
    ]
    summary = summarise(claims, NO_ROWS, LABELS)
    losses, margins, embeddings = texts(summary.findings)
    assert "beats a constant" in losses
    assert margins.endswith("to an error on CIFAR-10.")
    assert "with stand-ins" in embeddings
    assert [text[-10:] for text in texts(summary.questions)] == [" on MNIST?"]


def test_only_comparable_cells_are_counted():
    verdicts = "reproduced", "reproduced", "differs", "not comparable"
    cells = [claim("Table 4.2: rbf, natural", "mnist", verdict) for verdict in verdicts]
    assert "2 of the 3 SVM" in summarise(cells, NO_ROWS, LABELS).abstract[1]
    assert "cannot check" in summarise(cells[3:], NO_ROWS, LABELS).abstract[1]


def test_the_abstract_claims_only_what_was_measured():
    def headline(values, agreement):
        names = {"dataset": "mnist", "dataset_label": "MNIST", "model": "ours"}
        row = names | {"eps": 2, "all_n": 100, "all_trivial": 50}
        rows = [row | {"all_certified": value, "all_certified_low": value - 10} for value in values]
        tables = {"robust_kernels": rows, "nearest_centres": [names | {"agreement": agreement}]}
        return summarise([], NO_ROWS | tables, LABELS).abstract[2]

    assert headline([55], 99).startswith("No kernel classifier")
    assert "70.0% of MNIST" in headline([55, 70, 65], 99)
    assert "nearest-prototype" in headline([70], 99)
    assert "nearest-prototype" not in headline([70], 80)


def test_a_distance_of_a_stand_in_is_marked():
    rows = [
        {"dataset_label": data, "model": model, "stand_in": stand_in, "median_distance": distance}
        for data, replaced in (("A", False), ("B", True))
        for model, stand_in, distance in (("rbf", False, 0.5), ("natural_nn", replaced, 1))
    ]
    (line,) = texts(summarise([], NO_ROWS | {"table_4_2": rows}, LABELS).findings)
    assert line.endswith("0.50 against 1.00 on A and 0.50 against 1.00 (stand-in) on B.")
