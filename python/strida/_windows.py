"""Statistics of a window that moves along one axis."""

from __future__ import annotations

from typing import SupportsFloat, SupportsIndex

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, GroupOp, QuantileMethod, Result


def moving(
    x: ArrayLike,
    window: SupportsIndex,
    op: GroupOp = "mean",
    axis: SupportsIndex = -1,
    *,
    center: bool = False,
    min_count: SupportsIndex | None = None,
    ddof: float = 0,
    out: Array | None = None,
) -> Result:
    """Gives a statistic of the window that ends at each position, in the shape of x.

    NaNs, and places beyond the ends, are absent. A result depends only on its own window, so an
    outlier or an infinity leaves no trace. Floats keep their type, and others give float64.

    Args:
        window: Its length, from 1. It may exceed the axis.
        op: "sum", "mean", "var", "std", "min", "max", or "count", which gives int64.
        center: Position i covers i - window // 2 to i + (window - 1) // 2, as in pandas.
        min_count: With fewer present the result is NaN, unless it is a count. It is 0 to `window`,
            and by default `window`.
        ddof: A variance divides by the count minus this.
    """
    return run(_core.moving, x, window, op, axis, center, min_count, ddof, out)


def moving_quantile(
    x: ArrayLike,
    window: SupportsIndex,
    q: SupportsFloat,
    axis: SupportsIndex = -1,
    *,
    center: bool = False,
    min_count: SupportsIndex | None = None,
    method: QuantileMethod = "linear",
    out: Array | None = None,
) -> Result:
    """Gives an exact quantile of each window. The windows and the types are as for `moving`.

    Args:
        q: One number from 0 to 1. The median is 0.5.
        method: As for `quantile`.
    """
    return run(_core.moving_quantile, x, window, q, axis, center, min_count, method, out)
