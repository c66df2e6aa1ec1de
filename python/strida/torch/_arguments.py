"""Turns the public functions' arguments into those of `torch.ops.strida`.

torch.compile reads this code, so an integer may be symbolic and NumPy is out of reach while it
does. Nothing is checked here but what a conversion needs, as the kernels make a direct call's
checks. `where` names the operator and the argument.
"""

import sys
from collections.abc import Hashable, Sequence
from operator import index
from typing import Any

import numpy as np
import torch
from torch import SymInt, Tensor
from torch.compiler import is_dynamo_compiling

from strida import _arrays, _indices, _pytorch

NUMBERS = (int, float, complex, SymInt, torch.SymFloat)
NESTINGS = (list, tuple, range)

_DTYPES = {
    str(each).removeprefix("torch."): each
    for each in vars(torch).values()
    if isinstance(each, torch.dtype)
}


class InvalidArgumentError(ValueError):
    """An argument that a direct call refuses too. `dispatch` raises that call's error instead."""


def invalid(name: str, got: Any) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name}: cannot take {got}; a direct call says why")


def _to_integer(value: Any, name: str) -> Any:
    if isinstance(value, bool):
        raise invalid(name, value)
    if isinstance(value, (int, SymInt)):
        return value
    try:
        return index(value)
    except TypeError:
        raise invalid(name, value) from None


def to_int64(value: Any, name: str, *, wraps: bool = False) -> Any:
    """A number beyond int64 is taken modulo 2^64 if it `wraps`, and is clamped if not."""
    number = _to_integer(value, name)
    if -(2**63) <= number < 2**63:
        return number
    if wraps:
        return (number + 2**63) % 2**64 - 2**63
    return 2**63 - 1 if number > 0 else -(2**63)


def to_k(value: Any, least: int) -> Any:
    k = _to_integer(value, "k")
    if k < least:
        raise invalid("k", k)
    return k if isinstance(k, SymInt) or is_dynamo_compiling() else to_int64(k, "k")


def to_axis(value: Any, rank: int) -> int:
    """Counted from 0, and never symbolic."""
    axis = index(value if type(value) is int else _to_integer(value, "axis"))
    if not -rank <= axis < rank:
        raise invalid("axis", axis)
    return axis % rank


def to_axes(value: Any, rank: int) -> list[int]:
    if type(value) is int and -rank <= value < rank:  # the usual case, without a second call
        return [index(value) % rank]
    if value is None:
        return list(range(rank))
    if not isinstance(value, (list, tuple)):
        return [to_axis(value, rank)]
    axes = [to_axis(item, rank) for item in value]
    if len(set(axes)) < len(axes):
        raise invalid("axis", value)
    return axes


def to_mode(value: Any) -> str:
    if not isinstance(value, str) or value not in ("raise", "skip"):
        raise invalid("mode", value)
    return value


def expanded(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """One that does not broadcast stays as it is, for the kernel to refuse."""
    pairs = [*zip(tensor.shape[::-1], shape[::-1], strict=False)]
    if tensor.ndim > len(shape) or not all(own == whole or own == 1 for own, whole in pairs):
        return tensor
    is_whole = tensor.ndim == len(shape) and all(own == whole for own, whole in pairs)
    return tensor if is_whole else tensor.expand(shape)


def reduced_shape(shape: Sequence[int], axes: Sequence[int], keepdims: bool) -> list[int]:
    return [1 if a in axes else n for a, n in enumerate(shape) if keepdims or a not in axes]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _dtype_name(value: Any) -> str:
    return _arrays.dtype_name(value) if isinstance(value, Hashable) else ""


def to_dtype(value: Any) -> torch.dtype | None:
    if value is None or isinstance(value, torch.dtype):
        return value
    name = _dtype_name(value)
    if name not in _DTYPES:
        raise invalid("dtype", value)
    return _DTYPES[name]


def to_number(value: Any, dtype: torch.dtype, name: str) -> Any:
    """A number that the dispatcher can carry, meant for an element of the type."""
    number = value if isinstance(value, NUMBERS) else _arrays.to_number(value)
    if number is None:
        raise invalid(name, value)
    if is_dynamo_compiling() or not isinstance(number, int) or -(2**63) <= number < 2**64:
        return number
    if (dtype.is_floating_point or dtype.is_complex) and abs(number) <= sys.float_info.max:
        return float(number)
    raise invalid(name, "so large a number")


def to_real(value: Any, name: str) -> float:
    number = to_number(value, torch.float64, name)
    if isinstance(number, complex):
        raise invalid(name, value)
    return float(number)


def to_tensor(value: Any, where: str) -> Tensor:
    """Another framework's array is copied, as autograd could not notice a later change to it."""
    if isinstance(value, Tensor):
        return value
    if is_dynamo_compiling():
        # Only torch.tensor leaves the integers in a list symbolic.
        is_array = isinstance(value, np.ndarray)
        return torch.from_numpy(value) if is_array else torch.tensor(value, device="cpu")
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return torch.utils.dlpack.from_dlpack(value).clone()
    array = _arrays.to_numpy(value, where)
    dtype = to_dtype(array.dtype)
    copy = np.array(array, array.dtype.newbyteorder("="), order="C")
    if dtype is not None and copy.dtype.name in _arrays.ML_DTYPES:
        return torch.from_numpy(copy.view(f"i{copy.itemsize}")).view(dtype)
    return torch.from_numpy(copy)


def computable(tensor: Tensor) -> Tensor:
    """PyTorch has almost no arithmetic for 8-bit floats, so a gradient widens them first."""
    return tensor.float() if tensor.itemsize == 1 else tensor


def upload(tensor: Tensor, device: torch.device, where: str) -> Tensor:
    if device.type == "cpu":
        return tensor
    if device.type == "cuda" and not is_dynamo_compiling():
        _pytorch.refuse_capture(where)
    return tensor.to(device, non_blocking=True)


# What these readers give for an empty list. Those of integers give int64.
_EMPTY_TYPES = {"to_mask": torch.bool, "to_words": torch.int32}


def on_device(value: Any, device: torch.device, where: str, reader: str) -> Tensor:
    """Arrays stay where they are, and so does a mask that is an index, as the host counts it.

    Anything plain goes to the device. It is read by that function of strida._indices which a
    direct call uses, except under torch.compile.
    """
    if not isinstance(value, (*NUMBERS, *NESTINGS)) and hasattr(value, "__dlpack__"):
        return to_tensor(value, where)
    if not is_dynamo_compiling():
        tensor = to_tensor(getattr(_indices, reader)(value, where), where)
    elif reader in ("to_floats", "to_numbers"):
        tensor = torch.tensor(value, dtype=torch.float64, device="cpu")
    else:
        tensor = to_tensor(value, where)
        if reader == "to_words" or not tensor.numel():
            tensor = tensor.to(_EMPTY_TYPES.get(reader, torch.int64))
    is_index_mask = tensor.dtype == torch.bool and reader == "to_integers"
    return tensor if is_index_mask else upload(tensor, device, where)
