"""The reductions of xarray's `weighted`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from strida._types import MAX_RANK
from strida.xarray._serving import Dims, among, is_served, named_dims, run, through_dataset


def _reduce_array(
    array: xr.DataArray,
    weights: xr.DataArray,
    op: str,
    dims: list[Hashable],
    skipna: bool | None,
    promotes: bool,
) -> Any:
    """Over those of the dimensions that the array or the weights have."""
    every: list[Hashable] = list(dict.fromkeys((*array.dims, *weights.dims)))
    reduced = among(every, dims)
    are_served = is_served(array.data) and is_served(weights.data) and len(every) <= MAX_RANK
    if not (are_served and among(array.dims, dims)):
        return getattr(array.weighted(weights), op)(reduced, skipna=skipna)

    def reduce_aligned(data: Any, factors: Any) -> Any:
        values, scale = xr.Variable(array.dims, data), xr.Variable(weights.dims, factors)
        values = values.set_dims({**values.sizes, **scale.sizes})
        factors = scale.set_dims(every).data if scale.ndim else factors
        factors = factors if factors.dtype.kind == "f" else factors.astype(np.float64)
        dtype = np.result_type(data.dtype, factors.dtype) if promotes else None
        axis = values.get_axis_num(reduced)
        return run(op, values.data, axis, dtype=dtype, weights=factors, skipna=skipna)

    def without_lazy_coords(each: xr.DataArray) -> xr.DataArray:
        """xarray would compute them for a comparison, though the result does not keep them."""
        coords = each.coords.items()
        return each.drop_vars([n for n, c in coords if c.chunks and among(c.dims, dims)])

    # All dimensions are core ones, so that the data keeps its order of axes.
    kept = [name for name in every if name not in reduced]
    return xr.apply_ufunc(
        reduce_aligned,
        *map(without_lazy_coords, (array, weights)),
        input_core_dims=[array.dims, weights.dims],
        output_core_dims=[kept],
        join="exact" if xr.get_options()["arithmetic_join"] == "exact" else "inner",
        dask="allowed",
    ).transpose(*kept)


def reduce(
    weighted: Any,
    op: str,
    dim: Dims,
    keep_attrs: bool | None,
    skipna: bool | None,
    promotes: bool = False,
) -> Any:
    """As the method `op` of what `weighted` returned. With `promotes`, the weights' type counts."""
    source, weights = weighted.obj, weighted.weights
    arguments = (weights, op, named_dims(dim, {**source.sizes, **weights.sizes}), skipna, promotes)
    return through_dataset(source, lambda each: each.map(_reduce_array, keep_attrs, arguments))
