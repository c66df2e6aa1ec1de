"""Runs an operator block by block on a large NumPy array that is byte-swapped or unaligned.

Each block is copied, and is made of whole slices, which have the same bits alone and in any batch.
So a mapped file needs memory for a few slices, and not for all of it.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strida import _arrays, _core, _indices
from strida._calls import Call, axes_of, reduced_axes

_KEEPING_THEIR_RANK = ("topk", "group_reduce", "group_quantile", "moving", "moving_quantile")
_CONVERSIONS = {
    "x": _arrays.to_numpy,
    "y": _arrays.to_numpy,
    "where": _indices.to_mask,
    "weights": _indices.to_floats,
    "lengths": _indices.to_integers,
    "bitmask": _indices.to_words,
}


def _native(op: str, call: Call) -> Any:
    return getattr(_core, op)(**call)


def _is_too_large(name: str, value: Any) -> bool:
    if not isinstance(value, np.ndarray) or not _arrays.goes_by_blocks(name, value):
        return False
    steps = [step for step, extent in zip(value.strides, value.shape, strict=True) if extent > 1]
    is_whole = all(step % value.itemsize == 0 for step in steps)
    return not (value.dtype.isnative and value.flags.aligned and is_whole)


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, (list, tuple)) else [results]


def _runs(extent: int, size: int, least: int) -> Iterator[slice]:
    """Cuts an axis of an array of `size` bytes into blocks that are at least `least` long."""
    count = min(-(-size // _arrays.BLOCK_BYTES), extent // least)
    ends = (extent * block // count for block in range(count + 1))
    return itertools.starmap(slice, itertools.pairwise(ends))


def _from_the_end(part: slice, place: int) -> tuple[Any, ...]:
    return (..., part, *[slice(None)] * place)


def _block(call: Call, rank: int, axis: int, part: slice) -> Call:
    """The call on a part of one axis, without `out`."""
    block = {name: None if name == "out" else value for name, value in call.items()}
    for name in _CONVERSIONS:
        array = call.get(name)
        if array is not None and axis in (axes := axes_of(name, array.ndim, call, rank)):
            own = axes.index(axis)
            if array.shape[own] > 1:
                block[name] = array[_from_the_end(part, array.ndim - 1 - own)]
    return block


def _stand_in(array: NDArray[Any]) -> NDArray[Any]:
    return np.broadcast_to(np.zeros((), array.dtype.newbyteorder("=")), array.shape)


def _by_slices(op: str, call: Call, large: NDArray[Any], axis: int, least: int) -> Any:
    reduced = reduced_axes(call, large.ndim)
    keeps_rank = op in _KEEPING_THEIR_RANK or call.get("keepdims")
    place = sum(bool(keeps_rank) or each not in reduced for each in range(axis + 1, large.ndim))
    extent, out = large.shape[axis], call.get("out")
    results = None if out is None else [_destination(each, op) for each in _listed(out)]
    if results and any(tuple(each.shape)[-1 - place :][:1] != (extent,) for each in results):
        raise ValueError(f"{op}: out: expected the result's shape, got {tuple(results[0].shape)}")
    for part in _runs(extent, large.nbytes, least):
        key, block = _from_the_end(part, place), _block(call, large.ndim, axis, part)
        if results and out is not None:
            parts = [each[key] for each in results]
            block["out"] = parts if isinstance(out, (list, tuple)) else parts[0]
        if (found := run(op, block)) is NotImplemented:
            return found
        if out is None:
            results = results or [_widened(each, place, extent) for each in _listed(found)]
            for result, piece in zip(results, _listed(found), strict=True):
                result[key] = piece
    results = results if out is None else _listed(out)
    assert results is not None
    return type(found)(*results) if isinstance(found, tuple) else results[0]


def _destination(out: Any, op: str) -> Any:
    return out if hasattr(out, "__dlpack__") else _arrays.to_destination(out, f"{op}: out")


def _widened(piece: NDArray[Any], place: int, extent: int) -> NDArray[Any]:
    shape = list(piece.shape)
    shape[-1 - place] = extent
    return np.empty(shape, piece.dtype)


def _position_in_one_slice(op: str, call: Call) -> Any:
    """The best of the blocks' best. They are in row-major order, so ties fall as they should."""
    x = call["x"]
    axis = next(axis for axis, extent in enumerate(x.shape) if extent > 1)
    candidates = []
    for part in _runs(x.shape[axis], x.nbytes, 1):
        position = run(op, _block(call, x.ndim, axis, part)).item()
        if position >= 0:
            candidates.append(part.start * math.prod(x.shape[axis + 1 :]) + position)
    best = candidates[getattr(_core, op)(x.flat[candidates]).item()] if candidates else -1
    result = _native(op, call | {"x": x[(slice(1),) * x.ndim], "where": None})
    _core.mesh_set(result, {}, best, False, "raise")
    return result


def run(op: str, call: Call) -> Any:
    """As the native function, but serves what that leaves for its size."""
    if (result := _native(op, call)) is not NotImplemented:
        return result
    arrays = {
        name: value if hasattr(value, "__dlpack__") else convert(value, f"{op}: {name}")
        for name, convert in _CONVERSIONS.items()
        if (value := call.get(name)) is not None
    }
    large = {name: array for name, array in arrays.items() if _is_too_large(name, array)}
    if not large:
        return NotImplemented
    call = call | arrays
    if "axis" in call and not any(
        isinstance(out, np.ndarray) and np.may_share_memory(out, array)
        for out in _listed(call.get("out"))
        for array in large.values()
    ):
        # The query refuses a bad call in terms of its whole shapes.
        trial = call | {name: _stand_in(array) for name, array in large.items()}
        _core.result_types(lambda: _native(op, trial))
        shape = np.broadcast_shapes(*(call[name].shape for name in ("x", "y") if name in call))
        lead = np.broadcast_to(next(iter(large.values())), shape)
        reduced = reduced_axes(call, lead.ndim)
        # A kept axis of one element would let the reduced axes around it merge, in a new order.
        least = 2 if len(reduced) > 1 else 1
        kept = [axis for axis, extent in enumerate(shape) if extent >= 2 * least]
        if kept := [axis for axis in kept if axis not in reduced and lead.strides[axis]]:
            return _by_slices(op, call, lead, max(kept, key=lambda a: abs(lead.strides[a])), least)
        if op in ("argmin", "argmax") and lead.size == math.prod(shape[axis] for axis in reduced):
            return _position_in_one_slice(op, call)
    return _native(op, call | {name: _arrays.native_copy(array) for name, array in large.items()})
