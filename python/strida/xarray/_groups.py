"""The reductions of xarray's `groupby`, on the codes and the labels that it has worked out."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

import strida
from strida.xarray._serving import ONLY, Labelled, is_served, run, through_dataset

# The dimension of the grouped elements, and that of the groups before they are labelled.
_ELEMENT, _GROUP = "<element>", "<group>"


def _along_elements(variable: xr.Variable, codes: xr.Variable) -> xr.Variable:
    """With the dimensions of the codes made into one, if it has any of them."""
    if set(codes.dims).isdisjoint(variable.dims):
        return variable
    if codes.ndim > 1:
        whole: xr.Variable = variable.set_dims({**variable.sizes, **codes.sizes})
        return whole.stack({_ELEMENT: codes.dims})  # type: ignore[no-any-return]
    return xr.Variable([_ELEMENT if d in codes.dims else d for d in variable.dims], variable.data)


def _reduce_variables(
    dataset: xr.Dataset, codes: xr.Variable, size: int, op: str, **options: Any
) -> dict[Hashable, xr.Variable]:
    """Each variable gets the groups, of which none is empty, as its first dimension."""
    labels, results, rest = codes.values.ravel(), {}, {}
    for name in dataset.data_vars:
        variable = _along_elements(dataset.variables[name], codes)
        if _ELEMENT in variable.dims and is_served(variable.data):
            axis = variable.get_axis_num(_ELEMENT)
            data = run("group_reduce", variable.data, labels, size, op, axis, **options)
            dims = [_GROUP if each == _ELEMENT else each for each in variable.dims]
            results[name] = xr.Variable(dims, data)
        else:
            rest[name] = variable
    if rest:
        unserved = xr.Dataset(rest, {_GROUP: (_ELEMENT, np.where(labels < 0, np.nan, labels))})
        results |= getattr(unserved.groupby(_GROUP), op)(**options).variables
    return {n: results[n].transpose(_GROUP, ...) for n in dataset.data_vars if n in results}


def _reduce_dataset(
    dataset: xr.Dataset,
    groupby: Any,
    codes: xr.Variable,
    op: str,
    keep_attrs: bool | None,
    **options: Any,
) -> xr.Dataset:
    encoded, groupers = groupby.encoded, groupby.groupers
    (dim,) = encoded.unique_coord.dims
    labels, flat = encoded.coords.to_dataset(), codes.values.ravel()
    is_met = strida.group_reduce(flat, flat, len(encoded.full_index), "count") > 0
    if has_gaps := not is_met.all():
        codes = codes.copy(data=np.where(codes < 0, -1, is_met.cumsum()[codes.values] - 1))
        if labels.sizes[dim] == len(is_met):  # Labels that the caller gave include the unused.
            labels = labels.isel({dim: is_met})

    dataset = dataset.drop_vars([name for name in dataset.data_vars if name in labels])
    variables = _reduce_variables(dataset, codes, int(is_met.sum()), op, **options)
    if keep_attrs is None:
        keep_attrs = xr.get_options()["keep_attrs"] is not False
    for name, variable in variables.items():
        attrs = dataset.variables[name].attrs if keep_attrs else None
        variables[name] = xr.Variable((dim, *variable.dims[1:]), variable.data, attrs)
    coords = dataset.coords.to_dataset().drop_dims(codes.dims, errors="ignore")
    coords = coords.drop_vars(labels.variables, errors="ignore")
    result = xr.Dataset(variables, coords.coords, dataset.attrs if keep_attrs else None)
    result = result.assign_coords(labels.coords)

    # As in xarray, a group without elements gets a missing value, even for a sum or a count.
    indexes = {each.name: each.full_index for each in groupers}
    if len(groupers) == 1:
        return result.reindex(indexes) if has_gaps else result
    unlabelled = [each.name for each in groupers if not each.encoded.coords]
    return result.unstack(dim).reindex(indexes).drop_vars(unlabelled)


def _like_array(
    result: xr.DataArray, source: xr.DataArray, codes: xr.Variable, names: list[Hashable]
) -> xr.DataArray:
    """The groups take the place of a single dimension, and otherwise come last."""
    if len(names) > 1 or codes.ndim > 1:
        return result.transpose(..., *names, transpose_coords=False)
    order = [names[0] if each in codes.dims else each for each in source.dims]
    result = result.transpose(*order, transpose_coords=False)
    if result.sizes == source.sizes and np.array_equal(np.sort(codes), np.arange(codes.size)):
        # Each element is a group, so its other coordinates still hold.
        others = source.coords.to_dataset().drop_vars(result.coords, errors="ignore")
        in_order = others.isel({names[0]: np.argsort(codes.values)}, missing_dims="ignore")
        result = result.assign_coords(in_order.coords)
    return result


def serves(source: Labelled, groupby: Any, codes: xr.Variable) -> bool:
    """Not if the labels would replace a variable that is more than a key, which xarray refuses."""
    arrays = dict(source) if isinstance(source, xr.Dataset) else {ONLY: source}
    replaced = [arrays[each.name] for each in groupby.groupers if each.name in arrays]
    return (
        set(codes.dims) <= set(source.dims)
        and all(set(array.dims) <= set(codes.dims) for array in replaced)
        and any(is_served(array.data) for array in arrays.values())
    )


def reduce(source: Labelled, groupby: Any, codes: xr.Variable, op: str, **options: Any) -> Labelled:
    """As the method `op` of the source's `groupby`, whose codes are in memory."""
    result = through_dataset(source, lambda it: _reduce_dataset(it, groupby, codes, op, **options))
    if isinstance(source, xr.Dataset):
        return result
    return _like_array(result, source, codes, [each.name for each in groupby.groupers])
