"""Medians and quantiles with NumPy's bits.

strida finds the elements on both sides of each rank. The step between them is taken here, in
NumPy's types, since `strida.quantile` rounds differently.
"""

import contextlib
import functools
import math
from typing import Any, get_args

import numpy as np

import strida
from strida._ranks import quantile_place
from strida._types import QuantileMethod
from strida.numpy._serving import (
    ALL_NAN,
    UNSET,
    Array,
    DeclinedError,
    Server,
    admit,
    deliver,
    redo,
    reduced_axes,
)

_PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
_SIDES: tuple[QuantileMethod, ...] = ("lower", "higher")


def _counts(a: Array, axis: Any, keepdims: bool, skipna: bool) -> Any:
    """The number of elements that compete in each slice, or one number for all."""
    if skipna and a.dtype.kind == "f":
        return strida.count(a, axis, keepdims=keepdims)
    return np.int64(math.prod(a.shape[each] for each in reduced_axes(a, axis)))


def _lacks_room(a: Array, axis: Any, keepdims: bool) -> Array | None:
    """The slices, if any, with infinities or huge floats, on which NumPy may warn or give NaN."""
    if a.dtype.kind != "f":
        return None
    lacks: Array = (
        strida.abs_max(a, axis, keepdims=keepdims, skipna=True) > np.finfo(a.dtype).max / 2
    )
    return lacks if lacks.any() else None


def _empty_slices(result: Array, concerned: Array | None) -> Array:
    empty: Array = np.isnan(result)
    return empty if concerned is None else empty & ~concerned


def _neighbours(a: Array, q: Array, counts: Any, method: str, **options: Any) -> list[Array]:
    """The elements at the whole ranks below and above each quantile of a vector q."""
    most = max(counts.max(), 1)
    if ((counts == 0) | (counts == most)).all():
        distinct = np.array([most])
    elif method in ("linear", "midpoint"):
        return [strida.quantile(a, q.tolist(), method=side, **options) for side in _SIDES]
    else:
        distinct = np.unique(counts[counts > 0])

    # Each count has shares of its own. A call takes few enough that its result is no larger than a.
    both: Any = None
    at_once = max(a.size // (2 * q.size * counts.size), 1)
    for start in range(0, len(distinct), at_once):
        some = distinct[start : start + at_once, None].astype(np.float64)
        places = quantile_place(method, q, some)
        shares = np.hstack([np.floor(places), np.ceil(places)]) / np.maximum(some - 1, 1)
        found = strida.quantile(a, shares.ravel().tolist(), method="nearest", **options)
        for count, ends in zip(some.flat, np.split(found, len(some)), strict=True):
            both = ends if both is None else np.where(counts == count, ends, both)
    return np.split(both, 2)


def _median(
    skipna: bool,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    keepdims: Any = UNSET,
) -> Any:
    axis = tuple(axis) if type(axis) is list else axis
    keepdims = admit(a, axis, keepdims)
    concerned = _lacks_room(a, axis, keepdims)
    options: dict[str, Any] = {"axis": axis, "keepdims": keepdims, "skipna": skipna}
    if a.itemsize < 8:  # The mean of two such numbers rounds only once, however it is taken.
        result = strida.median(a, **options)
    else:
        counts = _counts(a, axis, keepdims, skipna)
        below, above = _neighbours(a, np.array([0.5]), counts, "linear", **options)
        with np.errstate(over="ignore", invalid="ignore"):
            result = (np.add(below, above, dtype=np.float64) / 2)[0]
    empty_slices = int(np.count_nonzero(_empty_slices(result, concerned))) if skipna else 0
    if concerned is not None:
        redo(result, concerned, out, "nan" * skipna + "median", a, axis)
    return deliver(result, out, ALL_NAN, empty_slices)


@functools.cache
def _interpolated_type(dtype: np.dtype[Any], is_python_number: bool) -> Any:
    """NumPy's versions differ in it."""
    return np.quantile(np.zeros(2, dtype), 0.5 if is_python_number else [0.5]).dtype


def _interpolate(below: Array, above: Array, share: Array, dtype: np.dtype[Any]) -> Array:
    """Starts from the nearer neighbour, as NumPy does."""
    step = above - below
    if step.dtype.kind == "i":  # It may be too long for a signed type.
        step = step.view(f"u{step.itemsize}")
    upward, downward = below + step * share.astype(dtype), above - step * (1 - share).astype(dtype)
    result: Array = np.where(share < 0.5, upward, downward)
    return result


def _quantile(
    whole: int,
    skipna: bool,
    /,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    method: Any = "linear",
    keepdims: Any = UNSET,
    *,
    weights: Any = None,
) -> Any:
    axis = tuple(axis) if type(axis) is list else axis
    keepdims = admit(a, axis, keepdims, "bBhHiIlLqQefd")
    is_python_number = type(q) in (int, float)
    if not (is_python_number or type(q) in (list, tuple, np.ndarray) or isinstance(q, np.number)):
        raise DeclinedError
    q = np.asarray(q if whole == 1 else np.true_divide(q, whole))
    # NumPy computes ranks in the type of q.
    is_end = q.dtype.kind == "i" and method == "linear"  # 0 or 1, where it picks an element
    if weights is not None or not (q.dtype == np.float64 or is_end) or q.ndim > 1:
        raise DeclinedError
    if not (q.min() >= 0 and q.max() <= 1):
        raise DeclinedError

    options: dict[str, Any] = {"axis": axis, "keepdims": keepdims, "skipna": skipna}
    vector, concerned = q.reshape(-1), None
    if method in _PICKING:
        result = strida.quantile(a, vector.tolist(), method=method, **options)
    elif is_end:
        concerned = _lacks_room(a, axis, keepdims)
        result = strida.quantile(a, vector.tolist(), method="lower", **options)
    elif method in get_args(QuantileMethod):
        concerned = _lacks_room(a, axis, keepdims)
        counts = _counts(a, axis, keepdims, skipna)
        below, above = _neighbours(a, vector, counts, method, **options)
        column = vector.reshape(-1, *[1] * (below.ndim - 1))
        share = quantile_place(method, column, np.maximum(counts, 1.0)) % 1
        dtype = _interpolated_type(a.dtype, is_python_number)
        with contextlib.nullcontext() if concerned is None else np.errstate(all="ignore"):
            result = _interpolate(below, above, share, dtype)
    else:
        raise DeclinedError

    # NumPy gives a lone NaN the input's type, and the first slice sets the type of nanquantile.
    is_nan = _empty_slices(result[0], concerned)
    if is_nan.flat[0] and (skipna or (not q.ndim and _counts(a, axis, False, False) == a.size)):
        result = result.astype(a.dtype.type)
    empty_slices = int(np.count_nonzero(is_nan)) if skipna else 0
    result = result if q.ndim else result[0]
    if concerned is not None:
        shares = q.item() if is_python_number else q
        redo(result, concerned, out, "nan" * skipna + "quantile", a, axis, q=shares, method=method)
    return deliver(result, out, ALL_NAN, empty_slices)


SERVERS: dict[str, Server] = {
    "median": _median,
    "quantile": functools.partial(_quantile, 1),
    "percentile": functools.partial(_quantile, 100),
}
