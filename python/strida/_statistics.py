"""Counts, spreads, quantiles and groups. `where`, `skipna` and the rest are as for `sum`."""

from __future__ import annotations

from typing import SupportsIndex

from strida import _core
from strida._routing import run
from strida._types import (
    Array,
    ArrayLike,
    Axes,
    Comoments,
    DType,
    GroupOp,
    Moments,
    QuantileMethod,
    Result,
)


def count(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Counts the elements that are present and not NaN along the given axes, in int64."""
    return run(_core.count, x, axis, keepdims, None, out, where)


def var(
    x: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    weights: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Gives the variance along the given axes, from one read of x.

    It is never negative, is 0 for equal elements, and in float32 is within 1e-5 of the true one
    even where the mean dwarfs the spread. The types are as for `mean`.

    Args:
        ddof: The divisor is the count minus this. With no more elements, the result is NaN.
        weights: As for `sum`. The divisor is then the sum of the present weights, and `ddof` must
            be 0. Where they sum to 0, the result is NaN.
    """
    return run(_core.var, x, axis, keepdims, dtype, out, where, skipna, weights, ddof)


def std(
    x: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    weights: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Gives the square root of `var`. It overflows only if the result does."""
    return run(_core.std, x, axis, keepdims, dtype, out, where, skipna, weights, ddof)


def moments(
    x: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
) -> Moments:
    """Gives the count, the mean and the variance from one read of x.

    The count is of the present elements, with the NaNs that are not skipped.
    """
    return run(_core.moments, x, axis, keepdims, dtype, where, skipna, ddof)


def comoments(
    x: ArrayLike,
    y: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
) -> Comoments:
    """Gives the count, both means, both variances and the covariance from one read of x and y.

    The two broadcast against each other without a copy, and may differ in type. The results have
    the type of the wider one's `mean`.

    Args:
        axis: Axes of their common shape, to which `where` broadcasts too.
        ddof: As for `var`.
        skipna: Leave out each pair that has a NaN.
    """
    return run(_core.comoments, x, y, axis, keepdims, where, skipna, ddof)


def cov(
    x: ArrayLike,
    y: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the covariance of x and y along the given axes. The arguments are as for `comoments`.

    In float32 it is within 1e-5 of std(x) * std(y), however large the means are.
    """
    return run(_core.cov, x, y, axis, keepdims, out, where, skipna, ddof)


def corr(
    x: ArrayLike,
    y: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives Pearson's correlation of x and y along the given axes, from -1 to 1.

    It is NaN where either does not vary. The arguments are as for `comoments`.
    """
    return run(_core.corr, x, y, axis, keepdims, out, where, skipna)


def quantile(
    x: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    *,
    method: QuantileMethod = "linear",
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives exact quantiles along the given axes, without reordering or copying x.

    The ranks are those of numpy.quantile, from each slice's own count. A NaN that is not skipped
    gives NaN, as does a slice with nothing present. Floats keep their type.

    Args:
        q: A number from 0 to 1, or a list of them in host memory, which adds a leading axis.
        method: As in numpy.quantile. Those that can fall between two ranks give float64 for
            integers.
    """
    return run(_core.quantile, x, q, axis, method, keepdims, where, skipna, out)


def median(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the quantile 0.5: of an even count, the mean of the two middle elements."""
    return run(_core.quantile, x, 0.5, axis, "linear", keepdims, where, skipna, out)


def group_reduce(
    x: ArrayLike,
    labels: ArrayLike,
    size: SupportsIndex,
    op: GroupOp = "sum",
    axis: SupportsIndex = 0,
    *,
    dtype: DType = None,
    skipna: bool = False,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    ddof: float = 0,
    out: Array | None = None,
) -> Result:
    """Reduces the slices along an axis that share a label.

    Args:
        labels: An integer for each slice. A negative one is skipped, and one of `size` or more
            raises IndexError.
        size: The number of groups, which is the result's extent on the axis.
        op: The reduction. It decides the type, and the result of a group with nothing present.
        weights: For a sum, mean, var or std. A vector runs along the axis, like the labels.
        ddof: For a var or std without weights.
    """
    return run(
        _core.group_reduce, x, labels, size, op, axis, dtype, skipna, out, where, weights, ddof
    )


def group_quantile(
    x: ArrayLike,
    labels: ArrayLike,
    size: SupportsIndex,
    q: ArrayLike,
    axis: SupportsIndex = 0,
    *,
    method: QuantileMethod = "linear",
    where: ArrayLike | None = None,
    skipna: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives exact quantiles of the slices along an axis that share a label.

    `labels` and `size` are as for `group_reduce`, and the rest as for `quantile`. An empty group
    gives NaN, or the highest value of an integer result.
    """
    return run(_core.group_quantile, x, labels, size, q, axis, method, where, skipna, out)
