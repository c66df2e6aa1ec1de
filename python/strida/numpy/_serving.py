"""What the replacements share: which calls strida takes, and how a result is handed back.

A server has the parameters of its NumPy function, after `skipna`. It raises TypeError or ValueError
to decline a call, before it has written or warned. NumPy then gives its own result or error.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Server = Callable[..., Any]

UNSET: Any = np._NoValue
REALS = "?bBhHiIlLqQefd"
ALL_NAN = "All-NaN slice encountered"


class DeclinedError(ValueError):
    """strida cannot serve the call with NumPy's meaning."""


def replacement(name: str, serve: Server, *, skipna: bool) -> Server:
    original = getattr(np, name)

    # Dask looks one level down for a function whose parameters it can read.
    @functools.wraps(inspect.unwrap(original), assigned=("__name__", "__qualname__"), updated=())
    def function(*arguments: Any, **options: Any) -> Any:
        try:
            return serve(skipna, *arguments, **options)
        except (TypeError, ValueError):
            pass
        return original(*arguments, **options)

    function.__module__, function.__doc__ = "strida.numpy", original.__doc__
    return function


def admit(a: Any, axis: Any, keepdims: Any, types: str = REALS) -> bool:
    """Declines all but plain arrays with elements, and plain options. Gives `keepdims` as a bool.

    Subclasses and other kinds of array bring their own meaning, which NumPy dispatches to.
    """
    if (type(a) is not np.ndarray and type(a) is not np.memmap) or a.dtype.char not in types:
        raise DeclinedError
    if not (a.size and a.ndim):
        raise DeclinedError
    if axis is not None and type(axis) is not int:
        for each in axis if type(axis) is tuple else (axis,):
            if type(each) is not int and not isinstance(each, np.integer):
                raise DeclinedError
    if keepdims is UNSET:
        return False
    if type(keepdims) is not bool:
        raise DeclinedError
    return keepdims


def reduced_axes(a: Array, axis: Any) -> list[int]:
    """For an `axis` that strida has accepted."""
    return [*range(a.ndim)] if axis is None else [int(each) % a.ndim for each in np.ravel(axis)]


def _require_fitting(out: Any, result: Any) -> None:
    """NumPy computes in the type of `out`, so a cast would not do."""
    if out is None:
        return
    if type(out) is not np.ndarray or out.dtype != result.dtype or out.shape != result.shape:
        raise DeclinedError


def redo(
    result: Array, concerned: Array, out: Any, name: str, a: Array, axis: Any, **options: Any
) -> None:
    """Has NumPy's function of that name compute some slices of the result, and warn about them.

    `concerned` has the shape of the result's last axes. A call cannot be declined after this.
    """
    _require_fitting(out, result)
    if concerned.all():
        raise DeclinedError
    axes = reduced_axes(a, axis)

    def slices_of(array: Array) -> Array:
        moved = np.moveaxis(np.broadcast_to(array, a.shape), axes, range(-len(axes), 0))
        slices: Array = moved[concerned.reshape(moved.shape[: a.ndim - len(axes)])]
        return slices

    if (where := options.pop("where", None)) is not None:
        options["where"] = slices_of(where)
    inner = tuple(range(1, len(axes) + 1))
    result[..., concerned] = getattr(np, name)(slices_of(a), axis=inner, **options)


def _shows_repeats() -> bool:
    """Only a filter can ask for the same warning twice from one line."""
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category):
            if action in ("always", "all"):
                return True
            if not (message or module or line):
                break
    return False


def deliver(result: Any, out: Any, warning: str = "", times: int = 0) -> Any:
    """Only a server itself may call this, so that the warning points at the user's line."""
    _require_fitting(out, result)
    if out is not None:
        out[...] = result
    for _ in range(1 if times > 1 and not _shows_repeats() else times):
        warnings.warn(warning, RuntimeWarning, stacklevel=4)
    if out is not None:
        return out
    return result if result.ndim else result[()]
