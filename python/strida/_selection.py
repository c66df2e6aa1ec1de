"""Exact selection along one axis."""

from __future__ import annotations

from typing import SupportsIndex

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, DType, Result, TopK


def topk(
    x: ArrayLike,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = True,
    sorted: bool = True,
    lengths: ArrayLike | None = None,
    index_dtype: DType = None,
    where: ArrayLike | None = None,
    skipna: bool = False,
    bitmask: ArrayLike | None = None,
    out: tuple[Array, Array] | None = None,
) -> TopK:
    """Selects the k largest or smallest elements of each row along an axis.

    Every NaN ranks above +inf, the two zeros tie, and among equals the lowest index wins and comes
    first. Values keep their bits.

    Args:
        x: Floats, integers or bools.
        k: How many to select: 0 or more, and clamped to the length of the axis.
        axis: The axis that the rows lie along.
        largest: False selects the smallest.
        sorted: True puts the best first; False gives the same elements by ascending index.
        lengths: Integers shaped like x without the axis. Only that prefix of each row competes.
            Unfilled slots come last, with index -1 and the worst value of the type.
        index_dtype: int64, the default, or int32.
        where: Bools that broadcast to x. Elements where it is false do not compete.
        skipna: Nor do NaNs.
        bitmask: As `where`, for the last axis, packed as for `log_probs`.
        out: A pair of arrays for the values and the indices.
    """
    return run(
        _core.topk, x, k, axis, largest, sorted, lengths, index_dtype, out, where, skipna, bitmask
    )


def topk_update(
    values: Array,
    ids: Array,
    x: ArrayLike,
    *,
    first_id: SupportsIndex = 0,
    x_ids: ArrayLike | None = None,
    largest: bool = True,
    where: ArrayLike | None = None,
    skipna: bool = False,
) -> TopK:
    """Merges the rows of x, along its last axis, into the running best, and returns those.

    Of equals the lowest id wins, so the result is that of one `topk` over all the tiles, in
    whatever order they came.

    Args:
        values: Of x's type and shaped [..., k], best first. It is updated in place.
        ids: Likewise, in int64. A slot with a negative id is empty, so start with -1 everywhere.
        x: The next tile.
        first_id: Element j of a row has the id first_id + j.
        x_ids: Instead, ids that broadcast to x. An element with a negative id is absent, and an id
            of 2^63 or more is a ValueError.
        largest: False keeps the smallest.
        where: As for `topk`.
        skipna: As for `topk`.
    """
    return run(_core.topk_update, values, ids, x, first_id, x_ids, largest, where, skipna)


def kth_value(
    x: ArrayLike,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = False,
    keepdims: bool = False,
    out: Array | None = None,
) -> Result:
    """Gives the k-th smallest or largest element of each row, in the order that `topk` uses.

    Args:
        x: Floats, integers or bools.
        k: The rank, counted from 1, and clamped to the length of the axis.
        axis: The axis that the rows lie along. It must not be empty.
        largest: Count from the largest element.
        keepdims: Keep the axis, with extent 1.
        out: Where to write the result.
    """
    return run(_core.kth_value, x, k, axis, largest, keepdims, out)
