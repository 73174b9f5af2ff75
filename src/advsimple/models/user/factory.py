"""Build a user's own network from the name of its factory."""

from typing import Any

from torch import nn

from advsimple.errors import InputError
from advsimple.models.user.adapter import Adapter
from advsimple.runtime.user_code import load_callable


def build_custom(factory: str, arguments: dict[str, Any]) -> nn.Module:
    build = load_callable(factory)
    try:
        network = build(**arguments)
    except Exception as error:
        raise InputError(f"{factory} fails with the arguments {arguments} ({error!r}).") from error
    if not isinstance(network, nn.Module):
        raise InputError(f"{factory} returned {type(network).__name__}, not a torch.nn.Module")
    return network


def rebuild(origin: dict[str, Any]) -> nn.Module:
    network = build_custom(origin["factory"], origin["arguments"])
    return Adapter(network, **origin["adapter"]) if "adapter" in origin else network
