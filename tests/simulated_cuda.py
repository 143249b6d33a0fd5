"""A stand-in for a CUDA device, so that the tests marked `cuda` also run without one.

Tensors "on the card" are CPU tensors whose storage carries a mark. They report the CUDA device,
refuse NumPy, and refuse to meet CPU tensors where CUDA would. That exercises the branches written
for a GPU, their numbers and their transfers. It says nothing of CUDA's own kernels or of speed.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)
_WAITING = {"item", "tolist", "nonzero", "__bool__", "__int__", "__float__", "__index__"}
_CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "type_as", "expand_as"}


def _holder(tensor):
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _is_on_card(value):
    return isinstance(value, Tensor) and getattr(_holder(value), "on_card", False)


def _mark(result, on_card=True):
    for value in tree_leaves(result):
        if isinstance(value, Tensor):
            _holder(value).on_card = on_card
    return result


class _Transfer(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, to_card):
        context.to_card = to_card
        return _mark(tensor.clone(), to_card)

    @staticmethod
    def backward(context, gradient):
        return _mark(gradient.clone(), not context.to_card), None


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_card = torch.device(device).type == "cuda"


class _Propagate(TorchDispatchMode):
    """Whatever is computed from the card's tensors is on the card, gradients included."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        with torch._C.DisableTorchFunction():
            return _mark(result) if any(map(_is_on_card, tree_leaves((args, kwargs)))) else result


class Card(TorchFunctionMode):
    """`waits` counts the calls at which the host would wait for the device."""

    def __init__(self, free_bytes):
        super().__init__()
        self.waits, self.free_bytes = 0, free_bytes

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        first_is_on_card = bool(args) and _is_on_card(args[0])
        if name == "__get__" and first_is_on_card:
            reported = {"device": CARD, "is_cuda": True, "is_cpu": False}
            if (attribute := getattr(function.__self__, "__name__", "")) in reported:
                return reported[attribute]
        if name in ("to", "cpu", "cuda"):
            return self._move(name, args[0], args[1:], kwargs)
        if name in ("numpy", "__array__") and first_is_on_card:
            if not kwargs.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            self.waits += 1
        if name in ("backward", "grad"):
            with self:  # the backward methods of custom functions must see the card too
                return torch.overrides.redispatch_function(function, types, args, kwargs)
        self.waits += first_is_on_card and name in _WAITING
        if kwargs.get("device") is not None:
            to_card = torch.device(kwargs["device"]).type == "cuda"
            self._check_generator(kwargs, to_card)
            result = function(*args, **{**kwargs, "device": "cpu"})
            if name in ("as_tensor", "asarray") and _is_on_card(result) != to_card:
                return _Transfer.apply(result, to_card)  # these share their argument's memory
            return _mark(result, to_card)
        if name == "new_tensor":
            return _mark(function(*args, **kwargs), first_is_on_card)
        self._check_generator(kwargs, first_is_on_card)
        if name == "copy_" or (name == "__setitem__" and _is_plain_index(args[1])):
            function(*args, **kwargs)
            return _mark(args[0], first_is_on_card)
        self._check_company(name, args, kwargs, first_is_on_card)
        return function(*args, **kwargs)

    def _move(self, name, tensor, args, kwargs):
        to_card, dtype = {"cpu": False, "cuda": True}.get(name, _is_on_card(tensor)), tensor.dtype
        for value in (*args, kwargs.get("device"), kwargs.get("dtype")):
            if isinstance(value, Tensor):
                to_card, dtype = _is_on_card(value), value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif isinstance(value, str | torch.device):
                to_card = torch.device(value).type == "cuda"
        result = tensor.to(dtype, copy=kwargs.get("copy", False))
        if to_card == _is_on_card(tensor):
            return result
        self.waits += not to_card
        return _Transfer.apply(result, to_card)

    @staticmethod
    def _check_generator(kwargs, on_card):
        generator = kwargs.get("generator")
        if generator is not None and getattr(generator, "on_card", False) != on_card:
            raise RuntimeError("the generator is for another device")

    @staticmethod
    def _check_company(name, args, kwargs, first_is_on_card):
        if name in ("__getitem__", "__setitem__") and first_is_on_card:
            args = (args[0], *args[2:])  # CPU indices may address a CUDA tensor
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        strangers = [tensor for tensor in tensors if tensor.ndim and not _is_on_card(tensor)]
        if strangers and any(map(_is_on_card, tensors)) and name not in _CROSSING:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")


def _is_plain_index(index):
    return not any(isinstance(part, Tensor | list) for part in tree_leaves(index))


@contextmanager
def simulated_cuda(free_bytes=1 << 32):
    card = Card(free_bytes)
    cuda = {
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "synchronize": lambda device=None: None,
        "mem_get_info": lambda device=None: (card.free_bytes, card.free_bytes),
        "memory_reserved": lambda device=None: 0,
        "memory_allocated": lambda device=None: 0,
    }
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(torch, "Generator", _Generator),
        _Propagate(),
        card,
    ):
        yield card
