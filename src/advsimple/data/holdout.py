"""Hold out a test set, such that no image is in the training set too."""

import logging

import numpy as np
import torch

from advsimple.data.copies import fingerprints, first_equal, first_similar
from advsimple.data.dataset import Examples, stratified_order
from advsimple.errors import InputError

# Not the run's seed: every seed must report on the same test images.
SPLIT_SEED = 0
log = logging.getLogger("advsimple")


def hold_out(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    """Return training and test images, each with the classes in proportion in every stretch.

    An image that a class holds several times is kept once. Near copies, and copies under another
    class, follow their original into its split.
    """
    if not 0 < fraction <= 1:
        raise InputError(f"test_fraction must lie above 0 and be at most 1, not {fraction}.")
    rows, equal = np.arange(len(examples)), first_equal(fingerprints(examples))
    kept = rows[first_equal(list(zip(equal, examples.classes.tolist(), strict=True))) == rows]
    distinct, original = rows[equal == rows], rows.copy()
    original[distinct] = distinct[first_similar(examples[torch.from_numpy(distinct)])]
    original = original[equal]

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
            log.warning("%s of the %s images %s.", f"{count:,}", f"{len(rows):,}", fact)
    return examples[torch.from_numpy(kept[~is_test])], examples[torch.from_numpy(kept[is_test])]


def warn_of_overlap(train: Examples, test: Examples, origin: object) -> None:
    """A user's own split is theirs to keep, since their network may have been trained on it."""
    trained = set(fingerprints(train))
    if count := sum(image in trained for image in fingerprints(test)):
        log.warning(
            "%d of the %d test images of %s are among its training images too.",
            count,
            len(test),
            origin,
        )
