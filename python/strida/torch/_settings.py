"""The settings of the token operators.

A setting is a number, or a tensor with one entry for each row. In an operator's schema it is two
arguments, a tensor and a number, of which a call gives one. torch.compile would make a graph for
each value of a float argument, so a float that varies travels in a tensor. Both arguments are then
given, and the kernel takes the number out again. A tensor that broadcasts is expanded first.
"""

from typing import Any

import torch
from torch import SymFloat, SymInt, Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.symbolic_shapes import has_static_value

from strida import _arrays
from strida.torch._arguments import (
    NESTINGS,
    NUMBERS,
    expanded,
    invalid,
    on_device,
    to_int64,
    to_number,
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
    "prompt_length": "SymInt",
    "repetition": "float",
    "frequency": "float",
    "presence": "float",
}
_WRAPPING = ("seed", "step")


def in_schema(*names: str) -> str:
    """The tensors of these settings, and then their numbers."""
    tensors = [f"Tensor? {name}_tensor" for name in names]
    return ", ".join(tensors + [f"{SETTINGS[name]}? {name}" for name in names])


def _for_each_row(tensor: Tensor, x: Tensor) -> Tensor:
    if tensor.ndim == 0:
        return tensor
    keeps_axis = tensor.ndim == x.ndim and tensor.shape[-1] == 1
    return expanded(tensor.squeeze(-1) if keeps_axis else tensor, x.shape[:-1])


def to_setting(value: Any, x: Tensor, op: str, name: str) -> tuple[Tensor | None, Any]:
    where, is_float = f"{op}: {name}", SETTINGS[name] == "float"
    is_array = isinstance(value, (Tensor, *NESTINGS))
    if is_array or not (isinstance(value, NUMBERS) or _arrays.to_number(value) is not None):
        reader = "to_floats" if is_float else "to_wrapped" if name in _WRAPPING else "to_integers"
        return _for_each_row(on_device(value, x.device, where, reader), x), None
    if not is_float:
        return None, to_int64(value, where, wraps=name in _WRAPPING)
    number = to_number(value, torch.float64, where)
    if isinstance(number, complex):
        raise invalid(where, number)
    is_symbolic = isinstance(number, (SymFloat, SymInt)) or is_dynamo_compiling()
    if is_symbolic and not has_static_value(number):
        # Only arithmetic leaves it symbolic: torch.tensor and the like do not.
        return torch.ones((), dtype=torch.float64, device="cpu") * number, 0.0
    return None, float(number)


def adapt_settings(call: Call) -> dict[str, Any]:
    """For kernels: each setting that is in a tensor, as the caller gave it."""
    return {
        name: tensor.item() if getattr(call, name) is not None and is_plain(tensor) else tensor
        for name in SETTINGS
        if (tensor := getattr(call, f"{name}_tensor", None)) is not None
    }
