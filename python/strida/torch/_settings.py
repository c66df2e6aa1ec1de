"""The settings of sample and log_probs.

A setting is a number, or a tensor with one entry for each row. In an operator's schema it is two
arguments, a tensor and a number, of which a call gives one. torch.compile would make a graph for
each value of a float argument, so a float that varies travels in a tensor. Both arguments are then
given, and the kernel takes the number out again.
"""

from typing import Any

import torch
from torch import SymFloat, SymInt, Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.symbolic_shapes import has_static_value

from strida import _arrays
from strida.torch._arguments import NESTINGS, NUMBERS, invalid, on_device, to_int64, to_number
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


def to_setting(value: Any, x: Tensor, op: str, name: str) -> tuple[Tensor | None, Any]:
    where, is_float = f"{op}: {name}", SETTINGS[name] == "float"
    is_array = isinstance(value, (Tensor, *NESTINGS))
    if is_array or not (isinstance(value, NUMBERS) or _arrays.to_number(value) is not None):
        reader = "to_floats" if is_float else "to_integers" if name == "top_k" else "to_wrapped"
        return on_device(value, x.device, where, reader), None
    if not is_float:
        return None, to_int64(value, where, wraps=name != "top_k")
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
