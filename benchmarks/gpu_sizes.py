"""A GPU's block sizes on any device, so that a CPU can run the code paths that they select."""

from contextlib import AbstractContextManager
from unittest import mock

from advsimple.runtime import block_sizes


def as_on_gpu(free_bytes: int = 80 * 10**9) -> AbstractContextManager[object]:
    """Within this context, every device is sized like a GPU with this much free memory."""
    return mock.patch.multiple(
        block_sizes,
        _is_gpu=lambda device: True,
        usable_bytes=lambda device: free_bytes,
        _first_usable_bytes=lambda device: free_bytes,
    )
