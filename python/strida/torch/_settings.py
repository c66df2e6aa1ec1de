"""The settings of sample and log_probs.

A setting is a number, or a tensor with one entry for each row. In an operator's schema it is two
arguments, a tensor and a number, of which a call gives one. torch.compile would make a graph for
each value of a float argument, so a float that varies travels in a tensor. Both arguments are then
given, and the kernel takes the number out again.
"""

from operator import index
from typing import Any

import torch
from torch import SymFloat, SymInt, Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.symbolic_shapes import has_static_value

from strida import _arrays, _indices
from strida.torch._arguments import (
    NESTINGS,
    NUMBERS,
    invalid,
    to_floats,
    to_integers,
    to_number,
    to_tensor,
    upload,
)
from strida.torch._operator import Call, is_plain

# The type of each one's number.
SETTINGS = {
    "temperature": "float",
    "top_k": "SymInt",
    "top_p": "float",
    "min_p": "float",
    "seed": "SymInt",
    "step": "SymInt",
    "uniform": "float",
}
Setting = tuple[Tensor | None, Any]


def _is_number(value: Any) -> bool:
    if isinstance(value, (Tensor, *NESTINGS)):
        return False
    return isinstance(value, NUMBERS) or _arrays.to_number(value) is not None


def float_setting(value: Any, device: torch.device, where: str) -> Setting:
    if not _is_number(value):
        return to_floats(value, device, where), None
    number = to_number(value, torch.float64, where)
    if isinstance(number, complex):
        raise invalid(where, number)
    is_symbolic = isinstance(number, (SymFloat, SymInt)) or is_dynamo_compiling()
    if is_symbolic and not has_static_value(number):
        # Only arithmetic leaves it symbolic: torch.tensor and the like do not.
        return torch.ones((), dtype=torch.float64, device="cpu") * number, 0.0
    return None, float(number)


def to_int64(value: Any, where: str, *, wraps: bool = False) -> Any:
    """A number beyond int64 is taken modulo 2^64 if it `wraps`, and is clamped if not."""
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise invalid(where, value)
    number = value if isinstance(value, (int, SymInt)) else index(value)
    if -(2**63) <= number < 2**63:
        return number
    if wraps:
        return (number + 2**63) % 2**64 - 2**63
    return 2**63 - 1 if number > 0 else -(2**63)


def integer_setting(value: Any, device: torch.device, where: str, *, wraps: bool) -> Setting:
    if _is_number(value):
        return None, to_int64(value, where, wraps=wraps)
    if wraps and isinstance(value, NESTINGS) and not is_dynamo_compiling():
        return upload(to_tensor(_indices.to_wrapped(value, where), where), device, where), None
    return to_integers(value, device, where), None


def adapt_settings(call: Call) -> dict[str, Any]:
    """For kernels: each setting that is in a tensor, as the caller gave it."""
    return {
        name: tensor.item() if getattr(call, name) is not None and is_plain(tensor) else tensor
        for name in SETTINGS
        if (tensor := getattr(call, f"{name}_tensor", None)) is not None
    }
