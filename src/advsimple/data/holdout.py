"""Keep the test set apart from the training set, so that no image or copy of one is in both."""

import hashlib

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch.nn import functional as F

from advsimple.data.dataset import Examples, stratified_order
from advsimple.data.labelled import Notes
from advsimple.errors import InputError

# The split ignores the run's seed, because every seed must report on the same test images.
SPLIT_SEED = 0
_NEIGHBOURS = 8
# A near copy lies within this share of the median distance to an image's neighbours.
_NEARNESS = 0.2
_THUMBNAIL_SIDE = 4
_VALUES_AT_ONCE = 1 << 20


def hold_out(examples: Examples, fraction: float, notes: Notes) -> tuple[Examples, Examples]:
    """Return training and test images, each with the classes in proportion throughout.

    An image that a class holds several times is kept once. Near copies, and copies under another
    class, follow their original into its split.
    """
    if not 0 < fraction <= 1:
        raise InputError(f"test_fraction must lie above 0 and be at most 1, not {fraction}.")
    rows = np.arange(len(examples))
    equal, original = _first_copies(examples)
    kept = rows[first_equal(list(zip(equal, examples.classes.tolist(), strict=True))) == rows]
    distinct = rows[equal == rows]

    order = stratified_order(examples.classes, SPLIT_SEED, torch.from_numpy(original == rows))
    rank = np.empty_like(rows)
    rank[order.numpy()] = np.arange(len(order))
    kept = kept[rank[original[kept]].argsort(kind="stable")]
    is_test = rank[original[kept]] < round(fraction * len(order))
    for count, fact in (
        (len(rows) - len(kept), "repeat another of their class, and are left out"),
        (len(kept) - len(distinct), "are in another class too, and go to the same split"),
        (len(distinct) - len(order), "are near copies of another, and go to the same split"),
    ):
        if count:
            notes[f"{count:,} of the {len(rows):,} images {fact}."] = []
    return examples[torch.from_numpy(kept[~is_test])], examples[torch.from_numpy(kept[is_test])]


def without_overlap(train: Examples, test: Examples, notes: Notes) -> Examples:
    """Return the user's test images, without the copies and near copies of training images.

    The training images all stay, since the user's network may have been trained on them.
    """
    is_alike = train.pixels.dtype == test.pixels.dtype
    pixels = torch.cat([part.pixels if is_alike else part.images() for part in (train, test)])
    _, original = _first_copies(Examples(pixels, torch.cat([train.classes, test.classes]), ()))
    is_new = torch.from_numpy(original[len(train) :] >= len(train))
    fact = "test images are copies or near copies of training images"
    if not is_new.any():
        raise InputError(f"All {len(test):,} {fact}. Test on other images, or give no test set.")
    if count := int((~is_new).sum()):
        notes[f"{count:,} of the {len(test):,} {fact}, and are left out."] = []
    return test[is_new]


def _first_copies(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return for each image the index of its first exact copy, and of its first near copy."""
    equal = first_equal([hashlib.sha256(x.numpy().tobytes()).digest() for x in examples.pixels])
    distinct, original = np.unique(equal), equal.copy()
    original[distinct] = distinct[first_similar(examples[torch.from_numpy(distinct)])]
    return equal, original[equal]


def first_equal(keys: list) -> np.ndarray:
    """Return for each key the index of its first occurrence."""
    first: dict = {}
    return np.array([first.setdefault(key, index) for index, key in enumerate(keys)])


def first_similar(examples: Examples) -> np.ndarray:
    """Return for each image the index of its first near copy. No two images may be equal.

    An image that was saved again as a JPEG, or at another size, is far nearer to its original than
    to its other neighbours. A ratio of distances, unlike a fixed limit, also suits similar images.
    """
    count = len(examples)
    if count <= _NEIGHBOURS:
        return np.arange(count)
    blocks = torch.arange(count).split(1 + _VALUES_AT_ONCE // examples.pixels[0].numel())
    thumbnails = torch.cat(
        [F.adaptive_avg_pool2d(examples[rows].images(), _THUMBNAIL_SIDE).mean(1) for rows in blocks]
    ).flatten(1)
    # A rough search is enough to find what is far nearer than all the rest.
    _, found = KDTree(thumbnails).query(thumbnails, _NEIGHBOURS + 1, eps=3)
    neighbours, distances = torch.from_numpy(found), torch.empty(found.shape)
    for rows in blocks:
        images = examples[rows].images()
        for rank, others in enumerate(neighbours[rows].T):
            distances[rows, rank] = (examples[others].images() - images).flatten(1).norm(dim=1)
    near = (distances < _NEARNESS * distances.median(1, keepdim=True).values).numpy()
    pairs = coo_array((near[near], (near.nonzero()[0], found[near])), shape=(count, count))
    return first_equal(connected_components(pairs, directed=False)[1].tolist())
