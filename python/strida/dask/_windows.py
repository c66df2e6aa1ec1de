"""Moving windows. Each chunk borrows the ends of its neighbours along the axis."""

import functools
import math
import operator
from typing import Any

import dask.array as da
from dask.array.overlap import ensure_minimum_chunksize

import strida
from strida.dask._call import Array, Call, Lazy, meta, within_limit


def _of_block(op: str, options: dict[str, Any], block: Array) -> Any:
    """A masked block is refused here, as it is in memory."""
    return getattr(strida, op)(block, **options)


def slide(call: Call) -> Lazy:
    x, sample, (axis,) = call.arrays["x"], call.trial(), call.axes
    function = functools.partial(_of_block, call.op, call.options)
    empty = meta(x.ndim, sample.dtype)
    window, length = operator.index(call.options["window"]), x.shape[axis]
    if x.numblocks[axis] == 1 or window == 1 or x.size == 0:
        alone: Lazy = da.map_blocks(function, x, meta=empty)
        return alone
    if math.isnan(x.size):
        raise ValueError(
            f"{call.op}: x: expected chunks of known sizes; compute_chunk_sizes() finds them"
        )

    after = (window - 1) // 2 if call.options["center"] else 0
    depth = min(window - 1 - after, length), min(after, length)
    sizes = ensure_minimum_chunksize(depth[0], x.chunks[axis])
    x = x.rechunk(within_limit(x, {axis: sizes}))
    result: Lazy = da.map_overlap(function, x, depth={axis: depth}, boundary="none", meta=empty)
    return result
