"""Top-k and the positions of extremes.

A state counts positions from its own start, and knows its extent. A join shifts them, so the sizes
of the chunks need not be known beforehand.
"""

import dataclasses
import functools
import math
import operator
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

import strida
from strida._types import TopK
from strida.dask._call import Array, Call, Lazy
from strida.dask._tree import Folded


class _Winners(NamedTuple):
    """Candidates in the order of their positions, so that ties fall as in the whole row."""

    values: Array
    positions: Array
    length: int


def _at(array: Array, positions: Array, axis: int) -> Array:
    if array.shape[axis] == 0:
        return np.zeros(positions.shape, array.dtype)
    return np.take_along_axis(array, positions, axis)


@dataclasses.dataclass(frozen=True)
class _Selection:
    """The winners of argmin, argmax or topk along one axis. An unfilled slot has position -1."""

    op: str
    axis: int
    skipna: bool
    k: int = 1
    largest: bool = True

    def _select(self, x: Array, where: Array | None, best_first: bool) -> tuple[Array, Array]:
        options: dict[str, Any] = {"where": where, "skipna": self.skipna}
        if self.op == "topk":
            options |= {"largest": self.largest, "sorted": best_first}
            return strida.topk(x, self.k, self.axis, **options)
        positions = getattr(strida, self.op)(x, self.axis, keepdims=True, **options)
        return _at(x, positions, self.axis), positions

    def narrow(self, winners: _Winners, best_first: bool = False) -> _Winners:
        values, slots = self._select(winners.values, winners.positions >= 0, best_first)
        positions = np.where(slots < 0, -1, _at(winners.positions, slots, self.axis))
        return _Winners(values, positions, winners.length)

    def part(self, x: Array, where: Any = None, places: Any = None, **rows: Array) -> _Winners:
        """`places` has the positions of the chunk, for the rows' `lengths` and `bitmask`."""
        masks = [] if where is None else [where]
        if "lengths" in rows:
            masks.append(places < rows["lengths"])
        if "bitmask" in rows:
            words = rows["bitmask"].take(places.ravel() // 32, -1, mode="clip")
            masks.append(words >> (places % 32).astype(np.int32) & 1 != 0)
        if x.size == 0:  # Only a masked call takes an empty axis.
            masks = [np.array(True)]
        where = functools.reduce(np.logical_and, masks) if masks else None
        return _Winners(*self._select(x, where, False), x.shape[self.axis])

    def join(self, states: list[Any], axis: int) -> _Winners:
        shifted, start = [], 0
        for _, positions, length in states:
            shifted.append(np.where(positions < 0, -1, positions + start))
            start += length
        values = np.concatenate([state.values for state in states], axis)
        return self.narrow(_Winners(values, np.concatenate(shifted, axis), start))

    def values(self, best_first: bool, state: _Winners) -> Array:
        return self.narrow(state, best_first).values

    def positions(self, best_first: bool, dtype: Any, state: _Winners) -> Array:
        return self.narrow(state, best_first).positions.astype(dtype)


@dataclasses.dataclass(frozen=True)
class _FlatPosition:
    """Over all axes. The state is a shape, and a list of at most one (place, value)."""

    op: str
    skipna: bool

    def part(self, x: Array, **companions: Array) -> Any:
        position = getattr(strida, self.op)(x, skipna=self.skipna, **companions) if x.size else -1
        if position < 0:
            return x.shape, []
        place = np.unravel_index(position, x.shape)
        return x.shape, [(place, x[place])]

    def join(self, states: list[Any], axis: int) -> Any:
        candidates, start = [], 0
        for shape, found in states:
            for place, value in found:
                candidates.append(((*place[:axis], place[axis] + start, *place[axis + 1 :]), value))
            start += shape[axis]
        candidates.sort(key=operator.itemgetter(0))
        if candidates:
            best = getattr(strida, self.op)(np.array([value for _, value in candidates]))
            candidates = [candidates[best]]
        return (*shape[:axis], start, *shape[axis + 1 :]), candidates

    def finish(self, state: Any) -> Array:
        shape, found = state
        position = np.ravel_multi_index(found[0][0], shape) if found else -1
        return np.full((1,) * len(shape), position, np.int64)


def find_extreme(call: Call) -> Lazy:
    call.trial()
    skipna = bool(call.options["skipna"])
    if call.options["axis"] is None:
        flat = _FlatPosition(call.op, skipna)
        return Folded(call, flat).result(flat.finish, np.int64)
    fold = _Selection(call.op, call.axes[0], skipna)
    return Folded(call, fold).result(operator.attrgetter("positions"), np.int64)


def _add_for_rows(call: Call, name: str, array: Any) -> None:
    """An array that is shaped like x but for the axis, and masks each row by position."""
    (axis,), length = call.axes, sum(call.chunks[call.axes[0]])
    if math.isnan(length):
        raise ValueError(
            f"topk: {name}: expected known chunk sizes; compute_chunk_sizes() finds them"
        )
    call.add(name, array, exact=range(call.rank), whole=axis)
    call.add_vector("places", da.arange(length, chunks=(call.chunks[axis],)))


def select(call: Call) -> TopK:
    lengths, words = call.pop("lengths"), call.pop("bitmask")
    sample, options = call.trial(), call.options
    (axis,), k, index_type = call.axes, operator.index(options["k"]), sample.indices.dtype
    length = sum(call.chunks[axis])
    if length - 1 > np.iinfo(index_type).max:
        raise ValueError(f"topk: index_dtype: expected int64 for an axis of {length} elements")
    if lengths is not None:
        if lengths.dtype.kind not in "iu":
            raise TypeError(f"topk: lengths: expected integers, got {lengths.dtype}")
        if lengths.ndim != call.rank - 1:
            raise ValueError(f"topk: lengths: expected {call.rank - 1} axes, got {lengths.ndim}")
        _add_for_rows(call, "lengths", lengths[(slice(None),) * axis + (None,)])
    if words is not None:
        if words.dtype != np.int32:
            raise TypeError(f"topk: bitmask: expected int32, got {words.dtype}")
        if not axis + 1 == call.rank == words.ndim or 32 * words.shape[-1] < length:
            raise ValueError("topk: bitmask: expected a bit for each element of the last axis")
        _add_for_rows(call, "bitmask", words)
    fold = _Selection("topk", axis, bool(options["skipna"]), k, bool(options["largest"]))
    folded, best_first = Folded(call, fold), bool(options["sorted"])
    kept = length if math.isnan(length) else min(k, length)
    return TopK(
        folded.result(functools.partial(fold.values, best_first), sample.values.dtype, kept),
        folded.result(functools.partial(fold.positions, best_first, index_type), index_type, kept),
    )
