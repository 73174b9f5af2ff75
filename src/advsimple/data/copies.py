"""Find the images that a data set holds more than once."""

import hashlib

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch.nn import functional as F

from advsimple.data.dataset import Examples

_NEIGHBOURS = 8
# A near copy lies within this share of the median distance to an image's neighbours.
_NEARNESS = 0.2
_THUMBNAIL_SIDE = 4
_VALUES_AT_ONCE = 1 << 20


def fingerprints(examples: Examples) -> list[bytes]:
    """Return a hash of each image. Equal images have equal hashes, whatever their type."""
    return [
        hashlib.sha256(image.numpy().tobytes()).digest()
        for rows in _blocks(examples)
        for image in examples[rows].images()
    ]


def first_equal(keys: list) -> np.ndarray:
    """Return for each key the index of its first occurrence."""
    first: dict = {}
    return np.array([first.setdefault(key, index) for index, key in enumerate(keys)])


def first_similar(examples: Examples) -> np.ndarray:
    """Return for each of some distinct images the index of the first of its near copies.

    An image that was saved again as a JPEG, or at another size, is far nearer to its original than
    to its other neighbours. That ratio, unlike a distance, also suits images that are all alike.
    """
    count, blocks = len(examples), _blocks(examples)
    if count <= _NEIGHBOURS:
        return np.arange(count)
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


def _blocks(examples: Examples) -> tuple[torch.Tensor, ...]:
    return torch.arange(len(examples)).split(1 + _VALUES_AT_ONCE // examples.pixels[0].numel())
