"""The reductions of xarray's `groupby`, on the codes and the labels that it has worked out."""

import dataclasses
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import xarray as xr

import strida
from strida.xarray._serving import (
    Labelled,
    among,
    as_numpy_quantile,
    is_served,
    keeps_attrs,
    quantile_keeps_attrs,
    run,
    through_dataset,
    variables_of,
    with_enough,
)

# The dimension of the grouped elements, and that of the groups before they are labelled.
_ELEMENT, _GROUP = "<element>", "<group>"


@dataclasses.dataclass(frozen=True)
class Reduction:
    """A call of a GroupBy's method `op`.

    Attributes:
        options: Its keywords, but for `dim` and `keep_attrs`.
        dims: All that it reduces, in the order of flattening. By default, those of the codes.
        engine: xarray's results differ in small ways with and without flox. This names the ones to
            match. With None, types are strida's and the rest is as without flox.
    """

    op: str
    options: dict[str, Any]
    keep_attrs: bool | None = None
    dims: tuple[Hashable, ...] = ()
    engine: Literal["flox", "numpy"] | None = None

    @property
    def new_dims(self) -> list[Hashable]:
        return ["quantile"] * np.ndim(self.options.get("q", 0))

    def of_data(self, data: Any, labels: Any, size: int, axis: int, least: int | None) -> Any:
        """A group with fewer elements present than `least` gives NaN."""
        options = {name: value for name, value in self.options.items() if name != "min_count"}
        if self.op == "median":
            return run("group_quantile", data, labels, size, 0.5, axis, **options)
        if self.op == "quantile":
            result = run("group_quantile", data, labels, size, options.pop("q"), axis, **options)
            return as_numpy_quantile(result, options["method"]) if self.engine else result
        if self.op == "mean" and data.dtype.kind == "b":  # In integers it is exact and far quicker.
            sizes = strida.group_reduce(labels, labels, size, "count")
            sizes = sizes.reshape(-1, *[1] * (data.ndim - 1 - axis))
            return run("group_reduce", data, labels, size, "sum", axis) / sizes
        result = counts = run("group_reduce", data, labels, size, self.op, axis, **options)
        if least and self.op != "count":
            counts = run("group_reduce", data, labels, size, "count", axis)
        return with_enough(result, counts, least) if least else result


def _along_elements(variable: xr.Variable, codes: xr.Variable) -> xr.Variable:
    """With the dimensions of the codes made into one, if it has any of them."""
    if set(codes.dims).isdisjoint(variable.dims):
        return variable
    if codes.ndim > 1:
        whole: xr.Variable = variable.set_dims({**variable.sizes, **codes.sizes})
        return whole.stack({_ELEMENT: codes.dims})  # type: ignore[no-any-return]
    return xr.Variable([_ELEMENT if d in codes.dims else d for d in variable.dims], variable.data)


def _reduce_variables(
    dataset: xr.Dataset, codes: xr.Variable, size: int, reduction: Reduction, least: int | None
) -> dict[Hashable, xr.Variable]:
    """Each variable gets the groups, of which none is empty, as its first dimension."""
    labels, results, rest, constants = codes.values.ravel(), {}, {}, {}
    for name in dataset.data_vars:
        variable = _along_elements(dataset.variables[name], codes)
        if _ELEMENT not in variable.dims:
            constants[name] = variable
        elif is_served(variable.data):
            axis = variable.get_axis_num(_ELEMENT)
            data = reduction.of_data(variable.data, labels, size, axis, least)
            dims = [_GROUP if each == _ELEMENT else each for each in variable.dims]
            results[name] = xr.Variable([*reduction.new_dims, *dims], data)
        else:
            rest[name] = variable
    if rest:
        unserved = xr.Dataset(rest, {_GROUP: (_ELEMENT, np.where(labels < 0, np.nan, labels))})
        results |= getattr(unserved.groupby(_GROUP), reduction.op)(**reduction.options).variables
    if constants:  # As without flox, each group reduces them over no dimension.
        one_group = getattr(xr.Dataset(constants, {_ELEMENT: [0]}), reduction.op)
        for name, each in variables_of(one_group(dim=_ELEMENT, **reduction.options)).items():
            results[name] = each.set_dims({_GROUP: size, **each.sizes}).copy()
    return {n: results[n].transpose(_GROUP, ...) for n in dataset.data_vars if n in results}


def _reduce_dataset(
    dataset: xr.Dataset, groupby: Any, codes: xr.Variable, reduction: Reduction
) -> xr.Dataset:
    encoded, groupers = groupby.encoded, groupby.groupers
    (dim,) = encoded.unique_coord.dims
    labels, flat, size = encoded.coords.to_dataset(), codes.values.ravel(), len(encoded.full_index)
    is_met = strida.group_reduce(flat, flat, size, "count") > 0
    if has_gaps := not is_met.all():
        codes = codes.copy(data=np.where(codes < 0, -1, is_met.cumsum()[codes.values] - 1))
        if labels.sizes[dim] == size:  # Labels that the caller gave include the unused.
            if reduction.engine:
                raise ValueError("xarray's engines disagree about labels that go unused")
            labels = labels.isel({dim: is_met})
    if reduction.dims:
        sizes = {**codes.sizes, **dataset.sizes}
        if len(reduction.dims) > codes.ndim:
            codes = codes.astype(np.min_scalar_type(-size))
        codes = codes.set_dims({each: sizes[each] for each in reduction.dims})
    least = reduction.options.get("min_count")
    if has_gaps and reduction.engine == "flox" and reduction.op == "count":
        least = 1  # Beside an empty group, flox takes one that holds only NaN for empty too.

    dataset = dataset.drop_vars([name for name in dataset.data_vars if name in labels])
    variables = _reduce_variables(dataset, codes, int(is_met.sum()), reduction, least)
    # Without flox, xarray calls `quantile` on each group, which also drops scalar coordinates.
    is_mapped = reduction.op == "quantile" and reduction.engine != "flox"
    keep_attrs = (quantile_keeps_attrs if is_mapped else keeps_attrs)(reduction.keep_attrs)
    for name, variable in variables.items():
        attrs = dataset.variables[name].attrs if keep_attrs else None
        variables[name] = xr.Variable((dim, *variable.dims[1:]), variable.data, attrs)
    coords = dataset.coords.to_dataset().drop_dims(codes.dims, errors="ignore")
    coords = coords.drop_vars(labels.variables, errors="ignore")
    if is_mapped:
        coords = coords.drop_vars([name for name in coords.coords if not coords[name].ndim])
    if reduction.op == "quantile":
        coords = coords.assign_coords(quantile=np.asarray(reduction.options["q"], np.float64))
    result = xr.Dataset(variables, coords.coords, dataset.attrs if keep_attrs else None)
    result = result.assign_coords(labels.coords)

    # As in xarray, a group without elements gets a missing value, even for a sum or a count.
    indexes = {each.name: each.full_index for each in groupers}
    if len(groupers) == 1:
        return result.reindex(indexes) if has_gaps else result
    unlabelled = [each.name for each in groupers if not each.encoded.coords]
    return result.unstack(dim).reindex(indexes).drop_vars(unlabelled)


def _like_array(
    result: xr.DataArray,
    source: xr.DataArray,
    codes: xr.Variable,
    names: list[Hashable],
    reduction: Reduction,
) -> xr.DataArray:
    """The groups take the place of a single dimension, and otherwise come after the others."""
    new_dims, has_flox = reduction.new_dims, reduction.engine == "flox"
    if len(names) > 1 and not has_flox:
        return result.transpose(..., *new_dims, *names, transpose_coords=False)
    if codes.ndim > 1:
        return result.transpose(..., *names, *new_dims, transpose_coords=False)
    order = [new for old in source.dims for new in (names if old in codes.dims else [old])]
    result = result.transpose(*among(order, result.dims), ..., transpose_coords=False)
    keeps_coords = not has_flox and reduction.op != "quantile" and codes.dims == (names[0],)
    if keeps_coords and np.array_equal(np.sort(codes), np.arange(result.sizes[names[0]])):
        # Each element is a group, so its other coordinates still hold.
        others = source.coords.to_dataset().drop_vars(result.coords, errors="ignore")
        others = others.drop_dims(set(source.dims) - set(result.dims), errors="ignore")
        in_order = others.isel({names[0]: np.argsort(codes.values)}, missing_dims="ignore")
        result = result.assign_coords(in_order.coords)
    return result


def _reduce_like_flox(
    source: xr.Dataset, groupby: Any, codes: xr.Variable, reduction: Reduction
) -> xr.Dataset:
    """flox only repeats a variable that lacks the keys' dimensions, and lists it last."""
    names = [each.name for each in groupby.groupers]
    constants = {n: v for n, v in variables_of(source).items() if not among(v.dims, codes.dims)}
    result = _reduce_dataset(source.drop_vars(constants), groupby, codes, reduction)
    is_first = len(names) == codes.ndim == 1
    order = [*names, ..., *reduction.new_dims] if is_first else [..., *names, *reduction.new_dims]
    variables = {name: each.transpose(*order) for name, each in variables_of(result).items()}
    for name, constant in constants.items():
        if constant.dtype.kind not in "OSU" or reduction.op in ("count", "min", "max", "quantile"):
            sizes = {each: result.sizes[each] for each in (*names, *reduction.new_dims)}
            variables[name] = constant.set_dims({**sizes, **constant.sizes})
    return result.assign(variables)


def serves(source: Labelled, groupby: Any, codes: xr.Variable) -> bool:
    """Not if the labels would replace more than a key, be it a variable or a dimension."""
    variables = variables_of(source)
    replaced = [variables[each.name] for each in groupby.groupers if each.name in variables]
    # Seasons that overlap give the codes a dimension of their own.
    keyed = {dim for each in groupby.groupers for dim in each.group.dims}
    return (
        keyed <= set(source.dims)
        and all(each.name in keyed or each.name not in source.dims for each in groupby.groupers)
        and (keyed == set(codes.dims) or all(keyed <= set(v.dims) for v in variables.values()))
        and all(set(variable.dims) <= set(codes.dims) for variable in replaced)
        and any(is_served(variable.data) for variable in variables.values())
    )


def reduce(source: Labelled, groupby: Any, codes: xr.Variable, reduction: Reduction) -> Labelled:
    """As that method of the source's `groupby`, whose codes are in memory."""
    if isinstance(source, xr.Dataset):
        of_dataset = _reduce_like_flox if reduction.engine == "flox" else _reduce_dataset
        return of_dataset(source, groupby, codes, reduction)
    result = through_dataset(source, lambda it: _reduce_dataset(it, groupby, codes, reduction))
    return _like_array(result, source, codes, [each.name for each in groupby.groupers], reduction)
