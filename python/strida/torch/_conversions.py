"""Makes a public call with one of its function's operators, which take their arguments by name.

torch.compile reads this code, as it does _arguments.py.
"""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from strida import _core, _indices
from strida._types import Comoments, Moments, Sample, TokenScores, TopK
from strida.torch._arguments import (
    NESTINGS,
    expanded,
    invalid,
    on_device,
    to_axes,
    to_axis,
    to_dtype,
    to_k,
    to_mode,
    to_real,
)
from strida.torch._operator import Function, Operator
from strida.torch._settings import SETTINGS, to_setting
from strida.torch._writes import deliver

_ONE_AXIS = ("argmin", "argmax", "topk", "kth_value", "group_reduce", "group_quantile")
_WINDOWS = ("moving", "moving_quantile")
_RESULTS: dict[str, Function] = {
    "comoments": Comoments,
    "moments": Moments,
    "sample": Sample,
    "token_scores": TokenScores,
    "topk": TopK,
}
_FLAGS = {"keepdims", "skipna", "largest", "sorted", "center"}
# None leaves these out.
_OPTIONAL = {"where", "weights", "bitmask", "lengths", "dtype", "index_dtype", "out", *SETTINGS}
_OPTIONAL |= {"history", "bias_ids", "bias_values"}


def _to_axis(value: Any, x: Tensor, op: str, name: str) -> Any:
    if op in _WINDOWS:
        return to_axis(value, x.ndim)
    if value is None and op not in ("topk", "kth_value", "group_reduce", "group_quantile"):
        return None
    return to_axis(value, x.ndim) if op in _ONE_AXIS else to_axes(value, x.ndim)


def _to_k(value: Any, x: Tensor, op: str, name: str) -> Any:
    return to_k(value, 1 if op == "kth_value" else 0)


def _to_text(value: Any, x: Tensor, op: str, name: str) -> str:
    if not isinstance(value, str):
        raise invalid(name, value)
    return value


def _to_quantiles(value: Any, x: Tensor, op: str, name: str) -> Any:
    q = value if is_dynamo_compiling() else _indices.to_quantiles(value, f"{op}: {name}")
    return [to_real(share, "q") for share in q] if isinstance(q, NESTINGS) else to_real(q, "q")


def _to_out(value: Any, x: Tensor, op: str, name: str) -> Any:
    is_pair = isinstance(value, (tuple, list)) and len(value) == 2
    if op in _RESULTS and not (is_pair and value[0] is not None and value[1] is not None):
        raise invalid("out", "anything but a pair")
    return value


def _read_by(reader: str) -> Function:
    return lambda value, x, op, name: on_device(value, x.device, f"{op}: {name}", reader)


def _lists_read_by(reader: str) -> Function:
    """For an argument that has a list for each row."""

    def convert(value: Any, x: Tensor, op: str, name: str) -> Tensor:
        lists = on_device(value, x.device, f"{op}: {name}", reader)
        return expanded(lists, (*x.shape[:-1], lists.shape[-1])) if lists.ndim else lists

    return convert


# Each takes the argument, the first tensor, the function's name and the argument's.
_CONVERSIONS: dict[str, Function] = {
    "dtype": lambda value, *_: to_dtype(value),
    "index_dtype": lambda value, *_: to_dtype(value),
    **dict.fromkeys(("ids", "labels", "lengths"), _read_by("to_integers")),
    **dict.fromkeys(("method", "op", "order"), _to_text),
    **dict.fromkeys(SETTINGS, to_setting),
    "axis": _to_axis,
    **dict.fromkeys(("history", "bias_ids"), _lists_read_by("to_integers")),
    "bias_values": _read_by("to_floats"),
    "bitmask": _lists_read_by("to_words"),
    "ddof": lambda value, *_: to_real(value, "ddof"),
    "k": _to_k,
    "min_count": lambda value, *_: None if value is None else to_k(value, 0),
    "mode": lambda value, *_: to_mode(value),
    "out": _to_out,
    "q": _to_quantiles,
    "size": _to_k,
    "weights": _read_by("to_numbers"),
    "where": _read_by("to_mask"),
    "window": lambda value, *_: to_k(value, 1),
    "y": _read_by("to_numbers"),
}


def _along_axis(weights: Tensor, x: Tensor, axis: Any) -> Tensor:
    """A vector runs along the axis, if the call names just one."""
    axes = [axis] if isinstance(axis, int) else axis or []
    if weights.ndim != 1 or len(axes) != 1:
        return weights
    if weights.shape[0] != x.shape[axes[0]]:
        raise invalid("weights", "a vector of another length than the axis")
    return weights[(slice(None), *[None] * (x.ndim - 1 - axes[0]))]


def _by_name(op: str, arguments: tuple[Any, ...]) -> dict[str, Any]:
    """The arguments, as operators take them. Those that are None are left out."""
    x, names = arguments[0], _core.parameters[op]
    if names[0] == "logits" and x.ndim == 0:
        raise invalid("logits", "a tensor of rank 0")
    given = {names[0]: x, "op": op, "skipna": False, "ddof": 0.0}
    for name, value in zip(names[1:], arguments[1:], strict=False):
        if name in _FLAGS:
            given[name] = bool(value)
        elif value is not None or name not in _OPTIONAL:
            given[name] = _CONVERSIONS[name](value, x, op, name)
            if name in SETTINGS:
                given[f"{name}_tensor"], given[name] = given[name]
            elif name == "y" and given["y"].ndim > x.ndim:  # The axes count in the common shape.
                x = given["y"]
    if "weights" in given:
        given["weights"] = _along_axis(given["weights"], x, given["axis"])
    if "bias_ids" in given and "bias_values" in given:
        given["bias_values"] = expanded(given["bias_values"], given["bias_ids"].shape)
    if op in ("quantile", "group_quantile"):
        given["is_list"] = isinstance(given["q"], list)
        given["q"] = given["q"] if given["is_list"] else [given["q"]]
    if op == "moving_quantile" and isinstance(given["q"], list):
        raise invalid("q", given["q"])
    if op == "topk" and "out" in given and getattr(given["out"][1], "dtype", None) is torch.int32:
        given.setdefault("index_dtype", torch.int32)
    return given


def call_by_name(op: str, rows: tuple[Operator, ...], arguments: tuple[Any, ...]) -> Any:
    """`rows` has one operator, or a plain one and then one for the calls that it cannot serve."""
    given, operator = _by_name(op, arguments), rows[0]
    for name, fixed in operator.fixed.items():
        value = given.get(name)
        if value is not fixed and (fixed is None or value != fixed):
            operator = rows[-1]
    if operator.takes_axes and isinstance(given["axis"], int):
        given["axis"] = [given["axis"]]
    result = operator(*map(given.get, operator.names))
    return deliver(op, _RESULTS[op](*result) if op in _RESULTS else result, given.get("out"))
