"""Sums, moments, extremes and their positions, with NumPy's meaning.

Only a result that is not finite can owe the caller a warning, so only then is the input read again.
"""

import cmath
import functools
import math
from typing import Any

import numpy as np

import strida
from strida.numpy._serving import (
    ALL_NAN,
    REALS,
    UNSET,
    Array,
    DeclinedError,
    Server,
    admit,
    deliver,
    redo,
)

_NUMBERS = REALS + "FD"


def _mask(where: Any) -> Array | None:
    if where is UNSET or where is True:
        return None
    if type(where) is not np.ndarray or where.dtype != bool:
        raise DeclinedError
    return where


def _widening(a: Array, dtype: Any) -> Any:
    """NumPy casts each element to `dtype`, and strida only the result."""
    if dtype is None:
        return None
    dtype = np.dtype(dtype)
    if dtype.char not in _NUMBERS or not dtype.isnative or not np.can_cast(a.dtype, dtype):
        raise DeclinedError
    return dtype


def _is_finite(result: Array) -> bool:
    return bool(np.isfinite(result).all()) if result.ndim else cmath.isfinite(result.item())


def _has_only_quiet_nans(result: Array, a: Array, where: Array | None) -> bool:
    """Whether only the NaNs of `a` can have spoiled the result, which NumPy allows quietly.

    The limit keeps the sum of the squared deviations in range.
    """
    if a.dtype.kind != "f":
        return False
    limit = math.sqrt(float(np.finfo(a.dtype).max) / (a.size // result.size)) / 2
    return float(strida.abs_max(a, where=where, skipna=True)) <= limit


def _redo_non_finite(
    result: Array, out: Any, name: str, skipna: bool, a: Array, axis: Any, **options: Any
) -> None:
    redo(result, ~np.isfinite(result), out, "nan" * skipna + name, a, axis, **options)


def _require_unwatched_underflow() -> None:
    if np.geterr()["under"] != "ignore":
        raise DeclinedError


def _starting_from(initial: Any, ufunc: np.ufunc, result: Array, where: Any = True) -> Any:
    """Lets NumPy convert `initial`, by a reduction of one element."""
    if initial is None:
        raise DeclinedError
    return ufunc.reduce(result[None], 0, result.dtype, initial=initial, where=where)


def _total(
    name: str,
    skipna: bool,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = UNSET,
    initial: Any = UNSET,
    where: Any = UNSET,
) -> Any:
    keepdims, where = admit(a, axis, keepdims, _NUMBERS), _mask(where)
    is_sum = name == "sum"
    if not is_sum:
        _require_unwatched_underflow()
    options = {"dtype": _widening(a, dtype), "where": where}
    result = getattr(strida, name)(a, axis, keepdims=keepdims, skipna=skipna, **options)
    is_spoiled = not _is_finite(result) and (
        skipna or not is_sum or not _has_only_quiet_nans(result, a, where)
    )
    if initial is not UNSET:
        # `initial` may bring back into range what has left it.
        is_inexact = result.dtype.kind in "fc"
        has_vanished = is_inexact and not is_sum and abs(result).min() < np.finfo(result.dtype).tiny
        if is_spoiled or has_vanished:
            raise DeclinedError
        result = _starting_from(initial, np.add if is_sum else np.multiply, result)
    elif is_spoiled:
        _redo_non_finite(result, out, name, skipna, a, axis, **options)
    return deliver(result, out)


def _settle(
    result: Array, out: Any, name: str, skipna: bool, a: Array, axis: Any, **options: Any
) -> bool:
    """Accounts for a mean or a variance that is not finite. Gives whether the caller is to warn
    that a slice had too few elements once its NaNs were skipped."""
    if _is_finite(result):
        return False
    where, ddof = options["where"], options.get("ddof", 0)
    if skipna and a.dtype.kind == "f":
        is_short = strida.count(a, axis, where=where).reshape(result.shape) <= ddof
        if (np.isfinite(result) | is_short).all():
            return True
    elif where is None and a.size // result.size > ddof and _has_only_quiet_nans(result, a, None):
        return False
    _redo_non_finite(result, out, name, skipna, a, axis, **options)
    return False


def _mean(
    skipna: bool,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = UNSET,
    *,
    where: Any = UNSET,
) -> Any:
    keepdims, where = admit(a, axis, keepdims, _NUMBERS), _mask(where)
    dtype = _widening(a, dtype)
    result = strida.mean(a, axis, keepdims=keepdims, dtype=dtype, where=where, skipna=skipna)
    is_short = _settle(result, out, "mean", skipna, a, axis, dtype=dtype, where=where)
    return deliver(result, out, "Mean of empty slice", is_short)


def _spread(
    name: str,
    skipna: bool,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = UNSET,
    *,
    where: Any = UNSET,
    correction: Any = UNSET,
) -> Any:
    keepdims, where = admit(a, axis, keepdims), _mask(where)
    if correction is not UNSET:
        if ddof != 0 or np.__version__.startswith("1."):  # NumPy 1 has no such parameter.
            raise DeclinedError
        ddof = correction
    if ddof is None:
        raise DeclinedError
    _require_unwatched_underflow()
    options = {"dtype": _widening(a, dtype), "where": where, "ddof": ddof}
    result = getattr(strida, name)(a, axis, keepdims=keepdims, skipna=skipna, **options)
    is_short = _settle(result, out, name, skipna, a, axis, **options)
    return deliver(result, out, "Degrees of freedom <= 0 for slice.", is_short)


_EXTREMES = {"min": (np.minimum, np.fmin), "max": (np.maximum, np.fmax)}


def _extreme(
    name: str,
    skipna: bool,
    /,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = UNSET,
    initial: Any = UNSET,
    where: Any = UNSET,
) -> Any:
    keepdims, where = admit(a, axis, keepdims), _mask(where)
    if where is not None and initial is UNSET:
        raise DeclinedError
    result = getattr(strida, name)(a, axis, keepdims=keepdims, where=where, skipna=skipna)
    if initial is not UNSET:
        has_elements = True
        if where is not None and not skipna:
            has_elements = strida.max(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
        result = _starting_from(initial, _EXTREMES[name][skipna], result, has_elements)
    return deliver(result, out, ALL_NAN, skipna and bool(np.isnan(result).any()))


def _position(
    name: str, skipna: bool, /, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = UNSET
) -> Any:
    keepdims = admit(a, axis, keepdims)
    result = getattr(strida, name)(a, axis, keepdims=keepdims, skipna=skipna)
    if skipna and a.dtype.kind == "f":
        # NumPy refuses a slice of NaNs, and lets a NaN tie with the worst infinity.
        if axis is None:
            chosen = a.flat[result]
        else:
            chosen = np.take_along_axis(
                a, result if keepdims else np.expand_dims(result, axis), axis
            )
        if not (chosen < np.inf if name == "argmin" else chosen > -np.inf).all():
            raise DeclinedError
    return deliver(result, out)


SERVERS: dict[str, Server] = {
    **{name: functools.partial(_total, name) for name in ("sum", "prod")},
    "mean": _mean,
    **{name: functools.partial(_spread, name) for name in ("var", "std")},
    **{name: functools.partial(_extreme, name) for name in _EXTREMES},
    **{name: functools.partial(_position, name) for name in ("argmin", "argmax")},
}
