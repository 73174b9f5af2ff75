"""The thesis's published networks, untrained, with their checkpoints' names for the layers."""

from collections import Counter, OrderedDict
from collections.abc import Iterable

import torch
from torch import nn

from advsimple.models.architectures import SmallCnn
from advsimple.models.published.zoo import import_robustbench


def rony_mnist() -> nn.Module:
    """Return the MNIST network of Rony et al. (2019), which takes pixels in [0, 1]."""
    layers = list(SmallCnn((1, 28, 28), 10, (32, 64, 200)))
    split = [type(layer) for layer in layers].index(nn.Flatten)
    parts = OrderedDict(
        feature_extractor=_numbered(layers[:split]), classifier=_numbered(layers[split:])
    )
    return nn.Sequential(parts).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def madry_resnet50() -> nn.Module:
    """Return the CIFAR-10 ResNet-50 of MadryLab's `robustness`, which takes normalised pixels."""
    return import_robustbench().model_zoo.architectures.resnet.ResNet50()


def _numbered(layers: Iterable[nn.Module]) -> nn.Module:
    """Chain the layers, under the names conv1, conv2, fc1 and so on."""
    chain, counts = nn.Sequential(), Counter[str]()
    for layer in layers:
        kind = {"Conv2d": "conv", "Linear": "fc"}.get(type(layer).__name__, "step")
        counts[kind] += 1
        chain.add_module(f"{kind}{counts[kind]}", layer)
    return chain
