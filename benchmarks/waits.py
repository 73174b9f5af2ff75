"""A count, on any device, of the calls at which the host would wait for a GPU."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# The import that torch's manual gives for this class.
from torch.utils._python_dispatch import TorchDispatchMode

# These return a number, or a shape that depends on the data, or copy from the host's memory.
_WAITING = {
    *("_local_scalar_dense", "is_nonzero", "equal", "allclose", "_linalg_check_errors"),
    *("nonzero", "masked_select", "bincount", "_unique2", "unique_dim", "unique_consecutive"),
    "lift_fresh",
}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# On a CPU, these never reach the dispatcher.
_READING = {Tensor.tolist, Tensor.numpy, Tensor.__array__}


@contextmanager
def counting_waits() -> Iterator[Counter[str]]:
    """Yield the counts so far, by call."""
    waits: Counter[str] = Counter()

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name = func.overloadpacket.__name__
            indices = args[1] if name in _INDEXING else ()
            masked = any(index is not None and index.dtype == torch.bool for index in indices)
            # A lone number travels as a kernel's argument.
            if masked or (name in _WAITING and (name != "lift_fresh" or args[0].ndim)):
                waits[name] += 1
            return func(*args, **(kwargs or {}))

    class Reads(TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if func in _READING:
                waits[func.__name__] += 1
            return func(*args, **(kwargs or {}))

    with Operators(), Reads():
        yield waits
