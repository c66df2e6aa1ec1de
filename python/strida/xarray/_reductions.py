"""xarray's reductions and quantiles over named dimensions."""

import functools
from typing import Any

import numpy as np
import xarray as xr

from strida.xarray._serving import (
    Dims,
    Labelled,
    among,
    as_numpy_quantile,
    is_served,
    named_dims,
    quantile_keeps_attrs,
    run,
    through_dataset,
    with_enough,
)

# In a Dataset, the other reductions drop a variable that holds no numbers.
_FOR_ANY_TYPE = ("count", "min", "max")


def reduce_data(op: str, data: Any, axis: Any = None, **options: Any) -> Any:
    """As xarray's function `op` of a variable's data."""
    if not (data.ndim and axis != () and is_served(data)):
        return getattr(xr.Variable(range(data.ndim), data), op)(axis=axis, **options).data
    least = options.pop("min_count", None)
    result = run(op, data, axis, **options)
    return result if least is None else with_enough(result, run("count", data, axis), least)


def reduce(
    source: Labelled, op: str, dim: Dims, keep_attrs: bool | None, **options: Any
) -> Labelled:
    """As the method `op`."""
    function = functools.partial(reduce_data, op, **options)
    if isinstance(source, xr.Dataset):
        numeric_only = op not in _FOR_ANY_TYPE
        return source.reduce(function, dim, keep_attrs=keep_attrs, numeric_only=numeric_only)
    return source.reduce(function, dim, keep_attrs=keep_attrs)


def quantile(
    source: Labelled,
    q: Any,
    dim: Dims,
    keep_attrs: bool | None,
    promotes: bool = False,
    **options: Any,
) -> Labelled:
    """As the method `quantile`. With `promotes` the types are xarray's too."""

    def of_dataset(dataset: xr.Dataset) -> xr.Dataset:
        dims, served = named_dims(dim, dataset.dims), {}
        for name, array in dataset.data_vars.items():
            if (reduced := among(array.dims, dims)) and is_served(array.data):
                data = run("quantile", array.data, q, array.get_axis_num(reduced), **options)
                data = as_numpy_quantile(data, options["method"]) if promotes else data
                kept = ["quantile"] * np.ndim(q) + [d for d in array.dims if d not in reduced]
                attrs = array.attrs if quantile_keeps_attrs(keep_attrs) else None
                served[name] = xr.Variable(kept, data, attrs)
        rest = dataset.drop_vars(served)
        rest = rest.quantile(q, among(dims, rest.dims), keep_attrs=keep_attrs, **options)
        variables = {**rest.variables, **served}
        in_order = {name: variables[name] for name in among(dataset.data_vars, variables)}
        return xr.Dataset(in_order, rest.coords, rest.attrs)

    q = np.asarray(q, np.float64).tolist()
    return through_dataset(source, of_dataset)
