"""The methods of `.strida`."""

from typing import Any, Generic, get_args

import xarray as xr

from strida._types import GroupOp
from strida.xarray import _groups, _keys, _reductions, _weighted
from strida.xarray._keys import Keys
from strida.xarray._serving import Dims, Labelled


class Accessor(Generic[Labelled]):
    """Reductions by the names of dimensions. `dim` is one name, several, or None for all.

    `skipna=None` skips NaN in floats. `weights` is a DataArray, as for xarray's `weighted`.
    """

    def __init__(self, source: Labelled) -> None:
        self._source: Labelled = source

    def _reduce(
        self, op: str, dim: Dims, weights: xr.DataArray | None = None, **options: Any
    ) -> Labelled:
        if weights is None:
            return _reductions.reduce(self._source, op, dim, **options)
        if ddof := options.pop("ddof", 0):
            raise ValueError(f"{op}: ddof: expected 0 with weights, got {ddof}")
        result: Labelled = _weighted.reduce(self._source.weighted(weights), op, dim, **options)
        return result

    def sum(
        self,
        dim: Dims = None,
        *,
        skipna: bool | None = None,
        weights: xr.DataArray | None = None,
        keep_attrs: bool | None = None,
    ) -> Labelled:
        """The sum, which is 0 where nothing is present."""
        return self._reduce("sum", dim, weights, skipna=skipna, keep_attrs=keep_attrs)

    def mean(
        self,
        dim: Dims = None,
        *,
        skipna: bool | None = None,
        weights: xr.DataArray | None = None,
        keep_attrs: bool | None = None,
    ) -> Labelled:
        """The mean. With weights, it divides by those of the elements that are present."""
        return self._reduce("mean", dim, weights, skipna=skipna, keep_attrs=keep_attrs)

    def var(
        self,
        dim: Dims = None,
        *,
        skipna: bool | None = None,
        ddof: float = 0,
        weights: xr.DataArray | None = None,
        keep_attrs: bool | None = None,
    ) -> Labelled:
        """The variance, whose divisor is the count minus `ddof`, or the sum of the weights."""
        return self._reduce("var", dim, weights, skipna=skipna, ddof=ddof, keep_attrs=keep_attrs)

    def std(
        self,
        dim: Dims = None,
        *,
        skipna: bool | None = None,
        ddof: float = 0,
        weights: xr.DataArray | None = None,
        keep_attrs: bool | None = None,
    ) -> Labelled:
        """The square root of the variance."""
        return self._reduce("std", dim, weights, skipna=skipna, ddof=ddof, keep_attrs=keep_attrs)

    def min(
        self, dim: Dims = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Labelled:
        """The smallest element."""
        return self._reduce("min", dim, skipna=skipna, keep_attrs=keep_attrs)

    def max(
        self, dim: Dims = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Labelled:
        """The largest element."""
        return self._reduce("max", dim, skipna=skipna, keep_attrs=keep_attrs)

    def count(self, dim: Dims = None, *, keep_attrs: bool | None = None) -> Labelled:
        """The number of elements that are not missing."""
        return self._reduce("count", dim, keep_attrs=keep_attrs)

    def median(
        self, dim: Dims = None, *, skipna: bool | None = None, keep_attrs: bool | None = None
    ) -> Labelled:
        """The exact median. A Dask array may be rechunked."""
        return self._reduce("median", dim, skipna=skipna, keep_attrs=keep_attrs)

    def quantile(
        self,
        q: Any,
        dim: Dims = None,
        *,
        method: str = "linear",
        skipna: bool | None = None,
        keep_attrs: bool | None = None,
    ) -> Labelled:
        """Exact quantiles. A list of them adds the leading dimension "quantile"."""
        return _reductions.quantile(self._source, q, dim, keep_attrs, method=method, skipna=skipna)

    def group_reduce(
        self,
        group: Keys,
        op: str = "sum",
        *,
        skipna: bool | None = None,
        ddof: float = 0,
        keep_attrs: bool | None = None,
    ) -> Labelled:
        """As `groupby(group)` and then `op`: sum, mean, var, std, count, min or max.

        `group` is what `groupby` takes: a DataArray, a name such as "time.month", several names, or
        a dict of groupers. Its values are read at once, also from a Dask array, since they decide
        the result's shape.
        """
        if op not in (known := get_args(GroupOp)):
            raise ValueError(f"group_reduce: op: expected one of {known}, got {op!r}")
        options: dict[str, Any] = {}
        if op != "count":
            options["skipna"] = skipna
        if op in ("var", "std"):
            options["ddof"] = ddof
        elif ddof:
            raise ValueError(f"group_reduce: ddof: expected 0 for {op}, got {ddof}")
        source, keys = _keys.in_memory(self._source, group)
        groupby, codes = _keys.encode(source, keys)
        if _groups.serves(source, groupby, codes):
            return _groups.reduce(
                source, groupby, codes, _groups.Reduction(op, options, keep_attrs)
            )
        unserved: Labelled = getattr(source.groupby(keys), op)(keep_attrs=keep_attrs, **options)
        return unserved
