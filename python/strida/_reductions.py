"""Reductions over any set of axes."""

from __future__ import annotations

from typing import SupportsIndex

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, Axes, DType, Result


def sum(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    weights: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Adds the elements along the given axes.

    16-bit floats accumulate in float32 and round once. A float32 sum is within 1e-5 of the sum of
    the magnitudes, at any length and along any axis. The sum of nothing is 0.

    Args:
        x: Floats, integers or bools.
        axis: None for all axes, one axis, or a tuple of them. An empty tuple reduces nothing.
        keepdims: Keep each reduced axis, with extent 1.
        dtype: The result type. By default floats keep theirs, and integers and bools give a 64-bit
            integer, which wraps.
        where: Bools that broadcast to x. Elements where it is false are absent, whatever they hold.
        skipna: NaNs are absent too.
        weights: Real numbers or bools that multiply x. They broadcast to it, but with one `axis` a
            vector runs along that axis. An x of integers or bools then gives float64.
        out: Where to write the result. It must have the result's shape and type, in any layout.
    """
    return run(_core.sum, x, axis, keepdims, dtype, out, where, skipna, weights)


def mean(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    weights: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Averages the elements along the given axes.

    The sum is divided by the number of present elements, or by their weights. Integers and bools
    give float64. The mean of nothing, or with weights that sum to 0, is NaN. The arguments are as
    for `sum`.
    """
    return run(_core.mean, x, axis, keepdims, dtype, out, where, skipna, weights)


def sum_squares(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Adds the squares of the elements along the given axes, in one pass.

    Each square is taken in the type that accumulates. The arguments and types are as for `sum`.
    """
    return run(_core.sum_squares, x, axis, keepdims, dtype, out, where, skipna)


def prod(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Multiplies the elements along the given axes.

    The product of nothing is 1. The arguments and types are as for `sum`.
    """
    return run(_core.prod, x, axis, keepdims, dtype, out, where, skipna)


def logsumexp(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives log(sum(exp(x))) along the given axes, in one pass and without overflow.

    A NaN gives NaN, and otherwise +inf gives +inf. An empty axis, or nothing but -inf, gives -inf.
    The arguments and types are as for `mean`.
    """
    return run(_core.logsumexp, x, axis, keepdims, dtype, out, where, skipna)


def min(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the smallest element along the given axes.

    NaN propagates, and -0 is below +0. Reducing an empty axis raises ValueError, but with `where`
    or `skipna` a slice with nothing present gives NaN, or for integers the worst value. The
    arguments are as for `sum`.
    """
    return run(_core.min, x, axis, keepdims, None, out, where, skipna)


def max(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the largest element along the given axes.

    NaN propagates, and -0 is below +0. Reducing an empty axis raises ValueError, but with `where`
    or `skipna` a slice with nothing present gives NaN, or for integers the worst value. The
    arguments are as for `sum`.
    """
    return run(_core.max, x, axis, keepdims, None, out, where, skipna)


def abs_max(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the largest magnitude of floats along the given axes, in one pass.

    NaN propagates. Reducing an empty axis raises ValueError, but with `where` or `skipna` a slice
    with nothing present gives 0. The arguments are as for `sum`.
    """
    return run(_core.abs_max, x, axis, keepdims, None, out, where, skipna)


def argmin(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the int64 position of the smallest element along one axis.

    With axis=None it is the row-major position in all of x. The first NaN wins, or else the first
    of equal elements. Reducing an empty axis raises ValueError, but with `where` or `skipna` a
    slice with nothing present gives -1.
    """
    return run(_core.argmin, x, axis, keepdims, None, out, where, skipna)


def argmax(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the int64 position of the largest element along one axis.

    With axis=None it is the row-major position in all of x. The first NaN wins, or else the first
    of equal elements. Reducing an empty axis raises ValueError, but with `where` or `skipna` a
    slice with nothing present gives -1.
    """
    return run(_core.argmax, x, axis, keepdims, None, out, where, skipna)
