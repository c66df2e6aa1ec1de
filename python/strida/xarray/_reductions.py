"""xarray's reductions and quantiles over named dimensions."""

from typing import Any, get_args

import numpy as np
import xarray as xr

from strida._types import QuantileMethod
from strida.xarray._serving import (
    Dims,
    Labelled,
    among,
    is_served,
    named_dims,
    run,
    through_dataset,
)

# In a Dataset, the other reductions drop a variable that holds no numbers.
_FOR_ANY_TYPE = ("count", "min", "max")


def reduce(
    source: Labelled, op: str, dim: Dims, keep_attrs: bool | None, **options: Any
) -> Labelled:
    """As the method `op`."""

    def reduce_data(data: Any, axis: Any = None) -> Any:
        if data.ndim and axis != () and is_served(data):
            return run(op, data, axis, **options)
        return getattr(xr.Variable(range(data.ndim), data), op)(axis=axis, **options).data

    if isinstance(source, xr.Dataset):
        numeric_only = op not in _FOR_ANY_TYPE
        return source.reduce(reduce_data, dim, keep_attrs=keep_attrs, numeric_only=numeric_only)
    return source.reduce(reduce_data, dim, keep_attrs=keep_attrs)


def quantile(
    source: Labelled, q: Any, dim: Dims, keep_attrs: bool | None, **options: Any
) -> Labelled:
    """As the method `quantile`."""

    def of_dataset(dataset: xr.Dataset) -> xr.Dataset:
        dims, served = named_dims(dim, dataset.dims), {}
        for name, array in dataset.data_vars.items():
            if (reduced := among(array.dims, dims)) and is_served(array.data):
                data = run("quantile", array.data, q, array.get_axis_num(reduced), **options)
                kept = ["quantile"] * np.ndim(q) + [d for d in array.dims if d not in reduced]
                # The default of `keep_attrs` depends on xarray's options and its version.
                attrs = xr.Variable((), 0, array.attrs).count(keep_attrs=keep_attrs).attrs
                served[name] = xr.Variable(kept, data, attrs)
        rest = dataset.drop_vars(served)
        rest = rest.quantile(q, among(dims, rest.dims), keep_attrs=keep_attrs, **options)
        variables = {**rest.variables, **served}
        in_order = {name: variables[name] for name in among(dataset.data_vars, variables)}
        return xr.Dataset(in_order, rest.coords, rest.attrs)

    q = np.asarray(q, np.float64).tolist()
    if options["method"] not in get_args(QuantileMethod):
        return source.quantile(q, dim, keep_attrs=keep_attrs, **options)
    return through_dataset(source, of_dataset)
