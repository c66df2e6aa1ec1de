"""Exact quantiles. They need each slice whole, so this is the one place that rechunks x."""

import functools
import math
from typing import Any

import dask.config
import dask.utils
import numpy as np

import strida
from strida.dask._call import Call, Lazy, Sizes, meta


def _split(chunks: Sizes, most: int) -> Sizes:
    """Cuts each chunk into as few, and as even, pieces as keep within `most`."""
    counts = [(chunk, math.ceil(chunk / most)) for chunk in chunks]
    return tuple((chunk + i) // count for chunk, count in counts for i in range(count))


def _with_whole_slices(x: Lazy, axes: tuple[int, ...]) -> dict[int, Sizes]:
    """Joins the chunks on the reduced axes, and splits the others to keep to Dask's size limit.

    The last axes are split last, since they are usually contiguous. Without known sizes, the blocks
    are left for the task to put together.
    """
    if all(x.numblocks[axis] == 1 for axis in axes) or not x.size > 0:
        return {}
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    slices = limit // (x.dtype.itemsize * math.prod(x.shape[axis] for axis in axes))
    chunks: dict[int, Sizes] = {axis: (x.shape[axis],) for axis in axes}
    for axis in reversed(range(x.ndim)):
        if axis not in axes:
            chunks[axis] = _split(x.chunks[axis], max(slices, 1))
            slices //= max(chunks[axis])
    return chunks


def find_quantiles(call: Call) -> Lazy:
    sample, axes, rank = call.trial(), call.axes, call.rank
    call.rechunk(_with_whole_slices(call.arrays["x"], axes))
    q = np.asarray(call.options.get("q", 0.5), np.float64).tolist()
    options: dict[str, Any] = call.options | {"q": q, "axis": axes}

    # The result's axes are numbered as those of x, and new ones beyond them.
    keepdims = options["keepdims"]
    new_axes = {rank + axis: 1 for axis in axes if keepdims}
    kept = [rank + i if i in axes else i for i in range(rank) if keepdims or i not in axes]
    if sample.ndim > len(kept):
        kept.insert(0, 2 * rank)
        new_axes[kept[0]] = len(sample)
    return call.blockwise(
        functools.partial(strida.quantile, **options),
        kept,
        concatenate=True,
        new_axes=new_axes,
        meta=meta(sample.ndim, sample.dtype),
    )
