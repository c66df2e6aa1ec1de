"""xarray's `cov` and `corr`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from strida.xarray._serving import Dims, among, named_dims, run, with_room_for_nan


def _without(array: xr.DataArray, dims: list[Hashable]) -> xr.DataArray:
    """The labels that a reduction leaves, on data that means nothing."""
    own = among(array.dims, dims)
    shape = [size for dim, size in array.sizes.items() if dim not in dims]
    left: xr.DataArray = array.reduce(lambda *_, **__: np.broadcast_to(False, shape), own)
    return left


def reduce(op: str, a: xr.DataArray, b: xr.DataArray, dim: Dims, **options: Any) -> xr.DataArray:
    """As the function `op`, without weights."""
    a, b = xr.align(a, b, join="inner", copy=False)
    every = list(dict.fromkeys((*a.dims, *b.dims)))
    dims = named_dims(dim, every)
    # strida walks through memory in the order of its first input.
    x, y = (each.variable.set_dims(every).data for each in sorted((a, b), key=lambda it: -it.size))
    data = run(op, x, y, tuple(map(every.index, dims)), skipna=True, **options)
    dtype = np.result_type(with_room_for_nan(a.dtype), with_room_for_nan(b.dtype))
    data = data.astype(np.float64 if op == "cov" else dtype)  # xarray scales it in float64.
    labels = _without(a, dims) * _without(b, dims)
    # A covariance loses the coordinates on which the inputs disagree, even if one is reduced.
    if op == "cov":
        labels = labels.drop_vars(set(labels.coords) - set(a.coords.merge(b.coords).variables))
    return labels.drop_vars(dims, errors="ignore").copy(deep=False, data=data)
