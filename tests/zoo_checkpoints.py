"""Random weights in RobustBench's layout, saved in the formats that its loader provides for."""

import argparse
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from advsimple.models.published.zoo import checkpoint_urls, zoo_architecture

needs_zoo = pytest.mark.skipif(
    not find_spec("robustbench"), reason="needs the optional extra `zoo`"
)


def prefixed(prefix, weights):
    # The published files lack the normalisation, which RobustBench's classes add.
    return {prefix + key: value for key, value in weights.items() if key not in ("mu", "sigma")}


def attacker_model(weights):
    """MadryLab's robustness library saves the network twice, once inside its attacker."""
    statistics = {"new_mean": torch.zeros(3, 1, 1), "new_std": torch.ones(3, 1, 1)}
    return {
        **prefixed("module.normalizer.", statistics),
        **prefixed("module.model.", weights),
        **prefixed("module.attacker.normalize.", statistics),
        **prefixed("module.attacker.model.", weights),
    }


FORMATS = {
    "plain": lambda weights: weights,
    "data_parallel": lambda weights: prefixed("module.", weights),
    "training_state": lambda weights: {
        "state_dict": prefixed("module.", weights),
        "args": argparse.Namespace(lr=0.1),
        "best_accuracy": np.float64(0.9),
        "losses": np.ones(3),
    },
    "madrylab_state_dict": lambda weights: {"state_dict": attacker_model(weights), "epoch": 1},
    "madrylab": lambda weights: {"model": attacker_model(weights), "epoch": 1},
    # RobustBench adds the normalisation of its timm models after loading their weights.
    "timm": lambda weights: {
        key.removeprefix("model."): value
        for key, value in weights.items()
        if key.startswith("model.")
    },
}


def write_checkpoint(directory, name, norm, file_format="plain", *, zipped=True, protocol=2):
    """Write one entry's checkpoint, and return its path and the eval-mode network that it holds.

    `zipped=False` gives the format of torch before 1.6, which the older entries date from.
    """
    torch.manual_seed(0)
    network = zoo_architecture(name, norm).eval()
    (path,) = checkpoint_urls(name, norm, directory)
    path.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = FORMATS[file_format](network.state_dict())
    torch.save(checkpoint, path, _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)
    return path, network
