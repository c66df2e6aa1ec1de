"""Turns a call on masked or labelled containers into one on plain arrays.

A mask on the data, its weights or `where` makes an element absent, and a masked label or token id
is padding. No other argument has a use for one, so there it is refused if it masks anything.
"""

from typing import Any

import numpy as np

from strida import _core, _labelled
from strida._arrays import to_numpy
from strida._calls import Call, axes_of
from strida._indices import to_mask
from strida._masked import Mask, split, whole

_LEADERS = ("x", "y", "logits")
_JOINING_WHERE = (*_LEADERS, "weights", "where", "x_ids")
_DESTINATIONS = {
    "mesh_set": ("x",),
    "mesh_add": ("x",),
    "topk_update": ("values", "ids"),
    "unflatten": ("tensors",),
}


def _is_written(op: str, name: str, call: Call) -> bool:
    is_scaled = name == "tensors" and call.get("scale") is not None
    return name == "out" or is_scaled or name in _DESTINATIONS.get(op, ())


def _destination(value: Any, where: str) -> Any:
    """Only an array's own data is sure to be a view. The call refuses a list."""
    if isinstance(value, np.ndarray):
        return whole(value, where)
    if _core.holds_container(value):
        raise TypeError(f"{where}: expected an array to write to, got {type(value).__name__}")
    return value


def _host_data(data: Any) -> Any:
    """Unlike an array, a buffer is sent to the device of x, as a list is."""
    return data.data if type(data) is np.ndarray and data.dtype.kind in "biuf" else data


def _padded(data: Any, present: Mask, where: str) -> Any:
    numbers = to_numpy(data, where)
    if numbers.dtype == np.uint64:
        numbers = np.minimum(numbers, np.uint64(np.iinfo(np.int64).max))
    return np.where(present, numbers.astype(np.int64), -1) if numbers.dtype.kind in "iu" else data


def _joined(op: str, call: Call, masks: dict[str, Mask]) -> Any:
    rank = max(np.ndim(call[name]) for name in _LEADERS if name in call)
    joined: Any = None if call["where"] is None else to_mask(call["where"], f"{op}: where")
    if joined is not None and joined.dtype != bool:
        raise TypeError(f"{op}: where: expected bools, got {joined.dtype}")
    for name, present in masks.items():
        if present.ndim == 1:
            trailing = rank - 1 - axes_of(name, 1, call, rank)[0]
            present = present.reshape(-1, *[1] * trailing)
        try:
            joined = present if joined is None else np.asarray(joined & present)
        except ValueError:
            shapes = f"{joined.shape} and {present.shape}"
            raise ValueError(
                f"{op}: {name}: expected masks that broadcast together, got the shapes {shapes}"
            ) from None
    return joined


def unwrap(op: str, call: Call) -> Call:
    _labelled.check(op, call)
    plain, masks = dict(call), {}
    for name, value in call.items():
        if not _core.holds_container(value):
            continue
        where = f"{op}: {name}"
        convert = _destination if _is_written(op, name, call) else whole
        if name in ("tensors", "out") and isinstance(value, (list, tuple)):
            data: Any = [convert(item, f"{where}[{place}]") for place, item in enumerate(value)]
        elif name == "index" and hasattr(value, "items"):
            data = {axis: _host_data(whole(v, f"{where}[{axis}]")) for axis, v in value.items()}
        elif convert is whole and name in ("labels", "ids", "history", "bias_ids"):
            data, present = split(value)
            data = data if present is None else _padded(data, present, where)
        elif convert is whole and name in _JOINING_WHERE and "where" in call:
            data, present = split(value)
            if present is not None:
                masks[name] = present
        else:
            data = convert(value, where)
        if _core.holds_container(data):  # in a mapping, which only `index` may be
            raise TypeError(f"{where}: expected an array, got {type(value).__name__}")
        goes_to_device = name not in (*_LEADERS, "flat", "scale") and convert is whole
        plain[name] = _host_data(data) if goes_to_device else data
    if masks:
        plain["where"] = _host_data(_joined(op, plain, masks))
    return plain


def rewrap(result: Any, call: Call) -> Any:
    """The result, with the caller's own destinations in place of their data."""
    if call.get("out") is not None:
        return type(result)(*call["out"]) if isinstance(result, tuple) else call["out"]
    if "ids" in call and "values" in call:
        return type(result)(call["values"], call["ids"])
    return result
