"""Exact quantiles. They need each slice or group whole, so x is rechunked."""

import functools
from typing import Any

import numpy as np

import strida
from strida.dask._call import Call, Lazy, meta
from strida.dask._spans import Groups


def _listed_q(call: Call) -> Any:
    return np.asarray(call.options.get("q", 0.5), np.float64).tolist()


def find_group_quantiles(call: Call) -> Lazy:
    return Groups(call).map_whole(q=_listed_q(call))


def find_quantiles(call: Call) -> Lazy:
    sample, axes, rank = call.trial(), call.axes, call.rank
    call.rechunk_whole()
    options: dict[str, Any] = call.options | {"q": _listed_q(call), "axis": axes}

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
