"""NumPy's datetime64 and timedelta64, in the operators that compare or move elements.

They are int64 counts of a unit, and NaT is the lowest int64. It is to act as NaN does.
"""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strida import _blocks, _core
from strida._arrays import to_numpy
from strida._calls import Call
from strida._types import TopK

_NAT = np.iinfo(np.int64).min
_TRAILING_ZEROS = re.compile(r"\.0+\b|(\.\d*[1-9])0+\b")


def _counts(times: Any, dtype: np.dtype[Any], where: str) -> NDArray[np.int64]:
    """A view of an array that must have the type, in either byte order."""
    is_array = isinstance(times, np.ndarray)
    if not is_array or times.dtype.newbyteorder("=") != dtype.newbyteorder("="):
        got = times.dtype if is_array else type(times).__name__
        raise TypeError(f"{where}: expected an array of type {dtype.name}, got {got}")
    counts = np.dtype(np.int64).newbyteorder(times.dtype.byteorder)
    return np.asarray(times).view(counts)


def _in_own_unit(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Raises OverflowError where the unit that the value needs cannot hold it."""
    if hasattr(value, "to_numpy"):  # pandas's times pass for Python's, which lack nanoseconds.
        return np.asarray(value.to_numpy())
    if isinstance(value, datetime.timedelta):
        microseconds = value // datetime.timedelta.resolution
        count, unit = (microseconds, "us") if value.microseconds else (microseconds // 10**6, "s")
        return np.array(count, np.int64).view(f"m8[{unit}]")
    if isinstance(value, datetime.date):
        return np.array(value, "M8")
    given = np.asarray(value)
    if given.dtype.kind != "U":
        return given
    text = np.array([_TRAILING_ZEROS.sub(r"\1", each) for each in given.flat], str)
    if dtype.kind == "m":  # Text is a count of the type's own unit, which NumPy would saturate.
        np.array([int(each) for each in text if each.lstrip("+-").isdigit()], np.int64)
        return text.astype(dtype).reshape(given.shape)
    times = text.astype("M")
    if not _are_equal(times.astype("M8[s]"), text.astype("M8[s]")):
        raise OverflowError
    return times.reshape(given.shape)


def _are_equal(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def _is_mixed(value: Any) -> bool:
    """NumPy would bring such items to their finest unit, whether or not that holds them."""
    if not isinstance(value, (list, tuple)):
        return isinstance(value, np.ndarray) and value.dtype == object and value.ndim > 0
    types = {getattr(item, "dtype", type(item)) for item in value}
    return len(types) > 1 or any(each is not str and not _is_typed(each) for each in types)


def _is_typed(each: Any) -> bool:
    return isinstance(each, np.dtype) and each.kind != "O"


def _converted(value: Any, dtype: np.dtype[Any], where: str) -> NDArray[Any]:
    """Times in any unit, or their text, in the type. None may be cut short or overflow."""
    dtype = dtype.newbyteorder("=")
    if _is_mixed(value):
        items = [_converted(item, dtype, where) for item in value]
        return to_numpy(items, where).astype(dtype, copy=False)
    try:
        given = _in_own_unit(value, dtype)
        if given.size and given.dtype.kind != dtype.kind:
            raise TypeError(f"{where}: expected times of type {dtype.name}, got {given.dtype}")
        times = given.astype(dtype, copy=False)
        if times is given or not given.size or _are_equal(times.astype(given.dtype), given):
            return times
    except OverflowError:
        pass
    raise ValueError(f"{where}: expected times that fit {dtype.name}, got some that do not")


def _as_times(value: Any, where: str) -> NDArray[Any]:
    times = to_numpy(value, where)
    is_listed = isinstance(value, (list, tuple)) and times.dtype.kind in "Mm"
    return _converted(value, times.dtype, where) if is_listed else times


def _out(out: Any, times: NDArray[Any], where: str) -> NDArray[np.int64] | None:
    return None if out is None else _counts(out, times.dtype, where)


def _result(counts: NDArray[np.int64], times: NDArray[Any], out: Any) -> Any:
    return counts.view(times.dtype.newbyteorder("=")) if out is None else out


def _comparable(times: NDArray[Any], where: str) -> tuple[NDArray[np.int64], int]:
    """Keys in the order that has NaT above all, and what to add to a key to get its count.

    Taking 1 away wraps NaT round to the top. It costs a copy, so it is done only if there is a NaT.
    """
    counts = _counts(times, times.dtype, where)
    if counts.size and _blocks.run("min", {"x": counts, "axis": None}) == _NAT:
        return np.subtract(counts, 1, out=np.empty_like(counts, np.int64)), 1
    return counts, 0


def _presence(times: NDArray[Any], call: Call) -> Any:
    """The mask for a call on the counts, which hold no NaN. A bad one is left to be refused."""
    where = call["where"]
    if not call["skipna"]:
        return where
    present = np.asarray(~np.isnat(times))
    try:
        return present if where is None else np.bitwise_and(present, where, out=present)
    except (TypeError, ValueError):
        return where


def _extreme(op: str, times: NDArray[Any], call: Call) -> Any:
    if op in ("min", "argmin"):  # NaT wins as it is.
        keys, shift = _counts(times, times.dtype, f"{op}: x"), 0
    else:
        keys, shift = _comparable(times, f"{op}: x")
    out, call = call["out"], call | {"x": keys, "where": _presence(times, call), "skipna": False}
    if op in ("argmin", "argmax"):
        return _blocks.run(op, call)
    counts = _blocks.run(op, call | {"out": _out(out, times, f"{op}: out")})
    counts += shift
    if call["where"] is not None:
        counts[_blocks.run("count", call | {"out": None}) == 0] = _NAT
    return _result(counts, times, out)


def _count(op: str, times: NDArray[Any], call: Call) -> Any:
    present = _presence(times, call | {"skipna": True})
    return _blocks.run(op, call | {"x": _counts(times, times.dtype, "count: x"), "where": present})


def _topk(op: str, times: NDArray[Any], call: Call) -> TopK:
    keys, shift = _comparable(times, "topk: x")
    out = call["out"]
    values_out = out[0] if isinstance(out, (tuple, list)) and len(out) == 2 else None
    if values_out is not None:
        out = _out(values_out, times, "topk: out[0]"), out[1]
    changes = {"x": keys, "out": out, "where": _presence(times, call), "skipna": False}
    counts, indices = _blocks.run(op, call | changes)
    counts += shift
    counts[np.asarray(indices) < 0] = _NAT
    return TopK(_result(counts, times, values_out), indices)


def _topk_update(op: str, values: NDArray[Any], call: Call) -> TopK:
    counts = _counts(call["values"], values.dtype, "topk_update: values")
    if not counts.flags.writeable:
        raise ValueError("topk_update: values: expected a writable array, got a read-only one")
    times = _as_times(call["x"], "topk_update: x")
    best, keys = counts - 1, _counts(times, values.dtype, "topk_update: x") - 1
    _blocks.run(op, call | {"values": best, "x": keys, "where": _presence(times, call)})
    counts[...] = np.where(np.asarray(call["ids"]) < 0, _NAT, best + 1)
    return TopK(call["values"], call["ids"])


def _kth_value(op: str, times: NDArray[Any], call: Call) -> Any:
    keys, shift = _comparable(times, "kth_value: x")
    counts = _blocks.run(op, call | {"x": keys, "out": _out(call["out"], times, "kth_value: out")})
    counts += shift
    return _result(counts, times, call["out"])


def _take(op: str, times: NDArray[Any], call: Call) -> Any:
    fill, out = call["fill"], call["out"]
    fill = "NaT" if type(fill) is int and fill == 0 else fill
    changes = {
        "x": _counts(times, times.dtype, "mesh_take: x"),
        "fill": _converted(fill, times.dtype, "mesh_take: fill").view(np.int64)[()],
        "out": _out(out, times, "mesh_take: out"),
    }
    return _result(_blocks.run(op, call | changes), times, out)


def _set(op: str, times: NDArray[Any], call: Call) -> None:
    target = _counts(call["x"], times.dtype, "mesh_set: x")
    values = _converted(call["values"], times.dtype, "mesh_set: values").view(np.int64)
    _blocks.run(op, call | {"x": target, "values": values})


def _all_counts(op: str, tensors: Sequence[Any], dtype: np.dtype[Any]) -> list[Any]:
    return [_counts(t, dtype, f"{op}: tensors[{item}]") for item, t in enumerate(tensors)]


def _flatten(op: str, first: NDArray[Any], call: Call) -> Any:
    dtype, out = call["dtype"], call["out"]
    if dtype is not None and dtype != first.dtype.newbyteorder("="):
        raise TypeError(f"flatten: dtype: expected {first.dtype.name}, got {dtype}")
    tensors = [_as_times(tensor, "flatten: tensors") for tensor in call["tensors"]]
    sources = _all_counts(op, tensors, first.dtype)
    counts = _core.flatten(sources, call["order"], None, _out(out, first, "flatten: out"))
    return _result(counts, first, out)


def _unflatten(op: str, first: NDArray[Any], call: Call) -> None:
    flat = _as_times(call["flat"], "unflatten: flat")
    dtype = flat.dtype if flat.dtype.kind in "Mm" else first.dtype
    source = _counts(flat, dtype, "unflatten: flat")
    _core.unflatten(source, _all_counts(op, call["tensors"], dtype), call["order"])


_OPERATORS: dict[str, Callable[[str, NDArray[Any], Call], Any]] = {
    **dict.fromkeys(("min", "max", "argmin", "argmax"), _extreme),
    "count": _count,
    "topk": _topk,
    "topk_update": _topk_update,
    "kth_value": _kth_value,
    "mesh_take": _take,
    "mesh_set": _set,
    "flatten": _flatten,
    "unflatten": _unflatten,
}


def _leader(call: Call) -> tuple[str, Any]:
    """The first array that the native function borrows, and its name."""
    if "tensors" not in call:
        return next(iter(call.items()))
    name = "flat" if "flat" in call else "out"
    return ("tensors[0]", call["tensors"][0]) if call["tensors"] else (name, call[name])


def lead(op: str, call: Call) -> bool:
    """Whether the call's first array holds times."""
    name, value = _leader(call)
    is_numpy = isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__")
    return is_numpy and value is not None and to_numpy(value, f"{op}: {name}").dtype.kind in "Mm"


def run(op: str, call: Call) -> Any:
    """For a call that times lead."""
    name, value = _leader(call)
    times = _as_times(value, f"{op}: {name}")
    if op not in _OPERATORS:
        raise TypeError(f"{op}: {name}: expected numbers, got {times.dtype}")
    return _OPERATORS[op](op, times, call)
