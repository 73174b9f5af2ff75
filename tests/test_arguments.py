"""Labels, radii, norms and boxes, in the forms that people have them."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from advsimple import InputError
from advsimple.arguments import (
    as_box,
    as_examples,
    as_norm,
    as_radius,
    as_signs,
    class_indices,
    find_classes,
)

PLACES = np.array([2, 0, 1, 1, 2])
NAMES = np.array(["ant", "bee", "cat"])


@pytest.mark.parametrize("classes", [np.arange(3), np.array([1, 2, 10]), NAMES, NAMES.astype("S")])
@pytest.mark.parametrize(
    "form", [list, pd.Series, pd.DataFrame, pd.Categorical, lambda y: y[:, None], pd.get_dummies]
)
def test_each_form_of_labels_gives_the_same_places(form, classes):
    y = form(classes[PLACES])
    assert find_classes(y, 5)[1].tolist() == PLACES.tolist()
    assert class_indices(y, 5, classes).tolist() == PLACES.tolist()


@pytest.mark.parametrize("y", [torch.eye(3).bfloat16()[PLACES], sparse.eye(3).tocsr()[PLACES]])
def test_one_hot_columns_are_the_models_classes_in_order(y):
    assert class_indices(y, 5, [7, 5, 6]).tolist() == PLACES.tolist()


@pytest.mark.parametrize("pair", [(-1, 1), (0.0, 1.0), (False, True), (1, 2), ("no", "yes")])
def test_the_later_of_two_classes_is_positive(pair):
    assert as_signs([pair[1], pair[0]], 2).tolist() == [1, -1]
    assert as_signs([pair[0]], 1, pair).tolist() == [-1]


def test_signs_stand_for_two_names_but_not_for_other_numbers():
    assert as_signs([1, -1], 2, ["no", "yes"]).tolist() == [1, -1]
    for classes in ([1, 2], ["1", "2"]):
        with pytest.raises(InputError, match="classes are"):
            as_signs([1, -1], 2, classes)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([[0.5, 0.5, 0], [1, 0, 0]], "not one-hot"),
        ([[0, 1], [1, 0]], "2 columns"),
        ([0, 1, 2], "each of 2"),
        ([0, 0.5], "whole numbers"),
        ([0, math.nan], "missing"),
        ([1, 3], "holds 3"),
    ],
)
def test_labels_that_could_be_misread_are_refused(y, cause):
    with pytest.raises(InputError, match=cause):
        class_indices(y, 2, [0, 1, 2])


@pytest.mark.parametrize(
    "eps", [0.25, "1/4", " 2.5e-1", [0.25], ("2/8",), np.float32(0.25), torch.full((3, 1), 0.25)]
)
def test_each_form_of_a_radius(eps):
    assert as_radius(eps) == 0.25


@pytest.mark.parametrize("eps", [-1, math.inf, math.nan, None, True, "1/0", "big", [], [1, 2], 1j])
def test_what_is_not_one_radius_is_refused(eps):
    with pytest.raises(InputError, match="eps must be"):
        as_radius(eps)


def test_each_spelling_of_a_norm():
    assert {as_norm(norm) for norm in ("l2", "L2", "L_2", "2", 2, 2.0, np.int64(2))} == {"l2"}
    assert {as_norm(norm) for norm in ("Linf", "L-inf", "inf", np.inf, "l_infinity")} == {"linf"}
    for norm in (1, "l1", -math.inf, -2, None):
        with pytest.raises(InputError, match="norm must"):
            as_norm(norm)


def test_a_box_states_the_units_of_integers():
    pixels = np.array([[[0, 51], [255, 3]]], dtype=np.uint8)
    assert as_examples(pixels, (0, 1))[0].max() == 1
    assert as_examples(pixels, (0, 255))[0].max() == 255
    assert as_box((-np.inf, np.inf)) is as_box(False) is None


def test_the_bounds_of_channels_hold_pixels_that_were_normalised_in_float32():
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = (torch.eye(2).expand(1, 3, 2, 2) - torch.tensor(mean).float()) / torch.tensor(std).float()
    points, box = as_examples(x, (-mean / std, (1 - mean) / std))
    assert torch.equal(points.flatten(1).clamp(*box.bounds(points)), x.flatten(1))
    assert np.allclose(box.sides(points.flatten(1)), (1 / std).repeat(4))


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (True, r"box=\(low, high\)"),
        ((-1, 1), "outside the box"),
        (([-3, -3], [3, 1]), "value 1 of x"),
        (([-3] * 3, 3), "broadcast"),
        ((3, -3), "lower one first"),
        ((-3, math.inf), "finite"),
        (3, "True, False or"),
        ("no", "True, False or"),
    ],
)
def test_a_box_that_cannot_hold_x_is_refused(box, cause):
    with pytest.raises(InputError, match=cause):
        as_examples([[-2.0, 2.0]], box)


@pytest.mark.parametrize("y", [[0.0, 1e19, 2e19], np.array([0, 1, 2**63], dtype=np.uint64)])
def test_labels_that_would_overflow_are_not_merged_or_reordered(y):
    with pytest.raises(InputError, match="labels as text"):
        find_classes(y, 3)
