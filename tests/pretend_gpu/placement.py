"""Tensors that compute on the CPU, but raise where CUDA's rules about devices would."""

import torch
from pretend_card import holds, place
from torch import Tensor
from torch.overrides import TorchFunctionMode

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_HostGenerator = torch.Generator
_PROPERTIES = {
    Tensor.device.__get__: lambda on_gpu: CUDA if on_gpu else CPU,
    Tensor.is_cuda.__get__: lambda on_gpu: on_gpu,
    Tensor.is_cpu.__get__: lambda on_gpu: not on_gpu,
}
# These take tensors on any devices.
_TOLERANT = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as"}
_TOLERANT |= {"reshape_as", "is_same_size", "result_type", "__deepcopy__"}
_FLOATS_ONLY = {"matmul", "__matmul__", "mm", "bmm", "mv", "addmm", "linear", "dot", "einsum"}
_HOST_ONLY = {"histogram", "histogramdd", "to_mkldnn"}


class Generator(_HostGenerator):
    def __new__(cls, device="cpu"):
        self = _HostGenerator.__new__(cls, "cpu")
        self.on_gpu = _is_cuda(device)
        return self

    @property
    def device(self):
        return CUDA if self.on_gpu else CPU


class Placement(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        tensors = list(_tensors((args, kwargs)))
        if name in ("_parse_to", "device") or (tensors and tensors[0].is_meta):
            return func(*args, **kwargs)
        if func in _PROPERTIES:
            return _PROPERTIES[func](holds(args[0]))
        if name == "to":
            return _to(*args, **kwargs)
        if name in ("cuda", "cpu"):
            return _moved(args[0], name == "cuda")
        if name in ("numpy", "__array__") and holds(args[0]) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        on_gpu, asked = any(map(holds, tensors)), kwargs.get("device")
        if asked is not None and str(asked) != "meta":
            on_gpu, kwargs["device"] = _is_cuda(asked), "cpu"
            if name in ("as_tensor", "asarray"):
                return _moved(func(*args, **kwargs), on_gpu)
        elif name in ("tensor", "as_tensor") and not isinstance(args[0], Tensor):
            on_gpu = False
        elif name.startswith("new_") or name in _TOLERANT:
            on_gpu = holds(tensors[0])
        elif on_gpu and name not in ("grad", "backward") and not all(map(holds, tensors)):
            _check_mixture(name, args, tensors)
        _check_support(name, tensors, kwargs.get("generator"), on_gpu)
        result = func(*args, **kwargs)
        if on_gpu:
            hosts = [tensor.untyped_storage() for tensor in tensors if not holds(tensor)]
            for tensor in _tensors(result):
                if not any(tensor.untyped_storage() is host for host in hosts):
                    place(tensor)
        return result


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _is_cuda(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _to(tensor, *args, copy=False, **kwargs):
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    if device is not None and device.type == "meta":
        return tensor.to(*args, **kwargs)
    on_gpu = holds(tensor) if device is None else _is_cuda(device)
    on_gpu = holds(args[0]) if args and isinstance(args[0], Tensor) else on_gpu
    return _moved(tensor, on_gpu, dtype, copy, layout or torch.preserve_format)


def _moved(tensor, on_gpu, dtype=None, copy=False, layout=torch.preserve_format):
    copy = copy or on_gpu != holds(tensor)
    result = tensor.to(dtype=dtype or tensor.dtype, copy=copy, memory_format=layout)
    if on_gpu:
        place(result)
    return result


def _check_mixture(name, args, tensors):
    """A GPU's tensor may meet the host's numbers, and be indexed by the host's tensors."""
    if name in ("__getitem__", "__setitem__"):
        indices = [index for index in _tensors(args[1]) if index.ndim]
        if not holds(args[0]) and any(map(holds, indices)):
            raise RuntimeError("indices should be on the cpu, or on the indexed tensor's device")
        values = [value for value in _tensors(args[2:]) if value.ndim]
        if indices and any(holds(value) != holds(args[0]) for value in values):
            raise RuntimeError("index_put: expected all tensors to be on the same device")
    elif name in ("cat", "stack") or any(tensor.ndim and not holds(tensor) for tensor in tensors):
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")


def _check_support(name, tensors, generator, on_gpu):
    if generator is not None and getattr(generator, "on_gpu", False) != on_gpu:
        raise RuntimeError(f"{name}: the generator is on another device than the result")
    integers = name in _FLOATS_ONLY and not tensors[0].is_floating_point()
    if on_gpu and (integers or name in _HOST_ONLY):
        raise RuntimeError(f"{name} is not implemented for these tensors on CUDA")
