"""The native module's slow paths for index vectors and row lengths.

`where` names the operator and the argument, for errors.
"""

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strida._arrays import native_copy, to_numpy
from strida._masked import whole

_INT64 = np.iinfo(np.int64)
# Reasoned: sorting an entry of an index costs about as much as copying this many elements.
_ELEMENTS_FOR_EACH_ENTRY = 64


def to_integers(value: Any, where: str) -> NDArray[Any]:
    """As to_numpy, but an empty list holds integers, and huge ones saturate."""
    array = to_numpy(value, where)
    if array.size == 0:
        return array.astype(np.int64)
    if array.dtype.kind in "fO":  # NumPy's choice for integers that no one type holds
        items = np.array(value, dtype=object).ravel().tolist()
        if all(isinstance(item, numbers.Integral) for item in items):
            clamped = [min(max(int(item), _INT64.min), _INT64.max) for item in items]
            return np.array(clamped, np.int64).reshape(array.shape)
    return native_copy(array)


def to_ids(value: Any, where: str) -> NDArray[Any]:
    """As to_integers, but one that would saturate becomes another id, so it is refused."""
    ids = to_integers(value, where)
    if ids.dtype == np.int64 and isinstance(value, (int, list, tuple)):
        for item in np.array(value, dtype=object)[ids == _INT64.max]:
            if item > _INT64.max:
                raise ValueError(f"{where}: expected ids below 2^63, got {item}")
    return ids


def _in_native_order(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.dtype.isnative else native_copy(array)


def to_wrapped(value: Any, where: str) -> NDArray[Any]:
    """As to_integers, but huge ones are taken modulo 2**64."""
    array = to_numpy(value, where)
    if array.dtype.kind in "fO":
        items = np.array(value, dtype=object).ravel().tolist()
        if all(isinstance(item, numbers.Integral) for item in items):
            return np.array([int(item) % 2**64 for item in items], np.uint64).reshape(array.shape)
    return _in_native_order(array)


def to_words(value: Any, where: str) -> NDArray[Any]:
    """A bitmask. In a list, a word may be written with a sign or without."""
    array = to_numpy(value, where)
    if isinstance(value, (list, tuple)) and (array.dtype.kind == "i" or not array.size):
        if array.size and not -(2**31) <= array.min() <= array.max() < 2**32:
            raise ValueError(f"{where}: expected words of 32 bits, got wider ones")
        return array.astype(np.int32)
    return _in_native_order(array)


def to_mask(value: Any, where: str) -> NDArray[Any]:
    array = to_numpy(value, where)
    return _in_native_order(array) if array.size else array.astype(bool)


def to_numbers(value: Any, where: str) -> NDArray[Any]:
    return _in_native_order(to_numpy(value, where))


def to_floats(value: Any, where: str) -> NDArray[Any]:
    """Python's own integers count as floats. An array keeps its type."""
    array = to_numpy(value, where)
    if array.dtype.kind in "iu" and not hasattr(value, "dtype"):
        return array.astype(np.float64)
    return _in_native_order(array)


def to_quantiles(q: Any, where: str) -> Any:
    """A number, or a list of them."""
    shares = to_numpy(whole(q, where), where)
    if shares.ndim > 1:
        raise ValueError(f"{where}: expected a number or a list, got shape {shares.shape}")
    return shares.tolist()


def run_positions(run: slice | range, extent: int, skips: bool, where: str) -> NDArray[Any]:
    if isinstance(run, slice):
        try:
            run = range(extent)[run]
        except (TypeError, ValueError) as error:
            raise type(error)(f"{where}: {error}") from None
    elif not skips:
        run = run[: 2 * extent + 1]  # any longer, and this part already holds a bad index
    if max(abs(run.start), abs(run.stop), abs(run.step)) > 2**52:  # arange counts in floats
        return to_integers(run, where)
    return np.arange(run.start, run.stop, run.step, dtype=np.int64)


def mask_positions(mask: NDArray[Any], extent: int, where: str) -> NDArray[Any]:
    if mask.shape[-1:] != (extent,):
        raise ValueError(f"{where}: expected a mask of length {extent}, got shape {mask.shape}")
    if mask.ndim == 1:
        return mask.view(bool).nonzero()[0]
    counts = np.unique(np.count_nonzero(mask, axis=-1))
    if counts.size > 1:
        raise ValueError(
            f"{where}: expected mask rows that select equally many, got {counts[0]} and {counts[1]}"
        )
    return np.nonzero(mask)[-1].reshape(*mask.shape[:-1], counts.sum())


class MeshPart(NamedTuple):
    """`copy` holds `source[key]`, and `positions` is the index that makes the same selection."""

    source: NDArray[Any]
    key: tuple[Any, ...]
    copy: NDArray[Any]
    positions: dict[int, NDArray[Any]]


def _to_vector(value: Any, extent: int, skips: bool) -> NDArray[Any]:
    if isinstance(value, range):
        return run_positions(value, extent, skips, "index")
    vector = to_integers(value, "index")
    return mask_positions(vector, extent, "index") if vector.dtype == bool else vector


def _split_index(
    x: NDArray[Any], index: Any, batched: bool, skips: bool
) -> tuple[NDArray[Any], dict[int, NDArray[Any]]] | None:
    """x under the index's slices, and its other entries as vectors. None if an axis is bad."""
    slices, vectors = {}, {}
    for given, value in index.items():
        axis = range(x.ndim)[given]
        if isinstance(given, bool) or axis < batched or axis in slices or axis in vectors:
            return None
        if isinstance(value, slice):
            slices[axis] = value
        else:
            vector = _to_vector(value, x.shape[axis], skips)
            is_shared = batched and isinstance(value, range)
            vectors[axis] = np.broadcast_to(vector, (len(x), len(vector))) if is_shared else vector
    key: Any = (*(slices.get(axis, slice(None)) for axis in range(x.ndim)), ...)
    return x[key], vectors


def mesh_part(x: NDArray[Any], index: Any, batched: bool, skips: bool) -> MeshPart | None:
    """The part of x that a mesh call touches.

    Gives None where copying all of x is about as quick, and for an index with any fault, which the
    call then meets and reports in the usual way.
    """
    try:
        split = _split_index(np.asarray(x), index, batched, skips)
    except (AttributeError, IndexError, TypeError, ValueError):
        return None
    if split is None:
        return None
    source, vectors = split
    if sum(vector.size for vector in vectors.values()) * _ELEMENTS_FOR_EACH_ENTRY > x.size:
        return None
    used, positions = {}, {}
    for axis, vector in vectors.items():
        if vector.dtype.kind not in "iu" or vector.ndim != 1 + batched:
            return None
        extent = source.shape[axis]
        is_valid = (vector >= (0 if skips else -extent)) & (vector < extent)
        if not skips and not is_valid.all():
            return None
        wrapped = vector[is_valid].astype(np.int64) % max(extent, 1)
        positions[axis] = np.full(vector.shape, -1)
        used[axis], positions[axis][is_valid] = np.unique(wrapped, return_inverse=True)
    # NumPy leaves the axes in their order only if the indexed ones are next to each other.
    first, end = min(used, default=0), max(used, default=-1) + 1
    outer = np.ix_(*(used[a] if a in used else range(source.shape[a]) for a in range(first, end)))
    key: Any = (*[slice(None)] * first, *outer, ...)
    copy = native_copy(source[key])
    copy.flags.writeable = source.flags.writeable
    return MeshPart(source, key, copy, positions)
