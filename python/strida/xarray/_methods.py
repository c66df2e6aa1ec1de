"""What the switch runs in place of xarray's methods, with their signatures.

Each function gets the method's name and then its arguments. For a call that strida cannot serve
with xarray's meaning it gives NotImplemented, or raises TypeError or ValueError.
"""

import functools
import importlib.util
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from strida._types import MAX_RANK
from strida.xarray import _arithmetic, _groups, _pairs, _reductions, _rolling, _weighted
from strida.xarray._serving import (
    Dims,
    among,
    is_lazy,
    is_served,
    kind_of,
    named_dims,
    run,
    variables_of,
)

Server: TypeAlias = Callable[..., Any]
_Servers: TypeAlias = Mapping[str, Server]
_Owners: TypeAlias = dict[Any, _Servers]

# The keywords that each reduction takes, besides `dim` and `keep_attrs`, with xarray's defaults.
_KEYWORDS: dict[str, dict[str, Any]] = {
    **{op: {"skipna": None} for op in ("mean", "min", "max", "median", "prod")},
    **{op: {"skipna": None, "ddof": 0} for op in ("var", "std")},
    "count": {},
    "sum": {"skipna": None, "min_count": None},
}


def _served_data(source: Any) -> list[Any]:
    """None of a subclass, which may do more, and none if it is empty or has masked chunks."""
    if type(source) not in (xr.DataArray, xr.Dataset) or 0 in source.sizes.values():
        return []
    every = [variable.data for variable in variables_of(source).values() if variable.ndim]
    return [] if np.ma.MaskedArray in map(kind_of, every) else list(filter(is_served, every))


def _options(op: str, given: dict[str, Any], source: Any) -> dict[str, Any]:
    """The reduction's keywords, if strida gives them xarray's meaning."""
    options, served = _KEYWORDS[op] | given, _served_data(source)
    # xarray's engines disagree about these, or give infinities and negative variances.
    skips = options.get("skipna") is not False and all(data.dtype.kind == "f" for data in served)
    is_plain = options.get("ddof", 0) in (0, 1) and (skips or options.get("min_count") is None)
    if not (served and is_plain and options.keys() == _KEYWORDS[op].keys()):
        raise ValueError(f"{op}: strida does not serve these data and options")
    return options


def _has_bools(source: Any) -> bool:
    """NumPy refuses most of their quantiles."""
    return any(variable.dtype.kind == "b" for variable in variables_of(source).values())


def _reduction(
    op: str, source: Any, dim: Dims = None, *, keep_attrs: bool | None = None, **given: Any
) -> Any:
    return _reductions.reduce(source, op, dim, keep_attrs, **_options(op, given, source))


def _position(
    op: str, array: Any, dim: Dims = None, *, keep_attrs: bool | None = None, skipna: Any = None
) -> Any:
    """xarray refuses a slice of NaN, and a lazy one cannot be seen in time."""
    if not (isinstance(dim, str) and _served_data(array)) or is_lazy(array.data):
        return NotImplemented
    result = array.reduce(
        lambda data, axis: run(op, data, axis, skipna=skipna), dim, keep_attrs=keep_attrs
    )
    return NotImplemented if (result.values < 0).any() else result


def _quantile(
    op: str,
    source: Any,
    q: Any,
    dim: Dims = None,
    *,
    method: str = "linear",
    keep_attrs: bool | None = None,
    skipna: bool | None = None,
    interpolation: None = None,
) -> Any:
    if interpolation is not None or not _served_data(source) or _has_bools(source):
        return NotImplemented
    return _reductions.quantile(source, q, dim, keep_attrs, True, method=method, skipna=skipna)


def _weighted_reduction(
    op: str,
    weighted: Any,
    dim: Dims = None,
    *,
    skipna: bool | None = None,
    keep_attrs: bool | None = None,
) -> Any:
    source, weights = weighted.obj, weighted.weights
    served = _served_data(source)
    if not (served and _served_data(weights)) or dim is ...:
        return NotImplemented
    if weights.dtype.kind != "f":  # xarray then works in integers, or in a narrower float.
        is_narrow = _has_bools(source) if _has_bools(weights) else weights.dtype.itemsize <= 2
        products = {np.result_type(data.dtype, weights.dtype) for data in served}
        if is_narrow or (op == "sum" and products != {np.dtype(np.float64)}):
            return NotImplemented
    named = set() if dim is None else set(named_dims(dim, {**source.sizes, **weights.sizes}))
    if any(not named <= {*each.dims, *weights.dims} for each in variables_of(source).values()):
        return NotImplemented
    return _weighted.reduce(weighted, op, dim, keep_attrs, skipna, promotes=True)


@functools.cache
def _has_flox() -> bool:
    return importlib.util.find_spec("flox") is not None


def _uses_flox(source: Any, method: str) -> bool:
    """Whether xarray would. It does not beside one of pandas' own arrays."""
    coords = (source[name] for name in source.coords if name not in source.xindexes)
    are_plain = (isinstance(it.dtype, np.dtype) for it in (*variables_of(source).values(), *coords))
    return bool(
        xr.get_options()["use_flox"] and method == "linear" and _has_flox() and all(are_plain)
    )


def _by_groups(groupby: Any, op: str, dim: Dims, keep_attrs: Any, options: dict[str, Any]) -> Any:
    source, codes = groupby.groupers[0].obj, groupby.encoded.codes.variable
    if codes.chunks or groupby._restore_coord_dims or not _groups.serves(source, groupby, codes):
        return NotImplemented
    keyed, names = among(source.dims, codes.dims), [each.name for each in groupby.groupers]
    dims = keyed if dim is None else among(source.dims, named_dims(dim, source.dims))
    # xarray's engines disagree about a variable that has only some of them, and spread such a
    # coordinate over the others if the groups take the name of its dimension.
    lacks_some = any(not set(dims) <= set(each.dims) for each in variables_of(source).values())
    coords = (source[name].dims for name in source.coords if name not in source.xindexes)
    is_spread = any(set(own) < set(dims) and among(own, names) for own in coords)
    if not set(keyed) <= set(dims) or (dims != keyed and lacks_some) or is_spread:
        return NotImplemented

    # In the order of the data, the elements are flattened without a copy.
    dims = [*(each for each in codes.dims if each not in keyed), *dims]
    engine: Any = "flox" if _uses_flox(source, options.get("method", "linear")) else "numpy"
    reduction = _groups.Reduction(op, options, keep_attrs, tuple(dims), engine)
    if (resampled := getattr(groupby, "_dim", None)) is None:
        return _groups.reduce(source, groupby, codes, reduction)
    if keyed != [resampled]:
        return NotImplemented
    return _groups.reduce(source, groupby, codes, reduction).rename({names[0]: resampled})


def _grouped_reduction(
    op: str, groupby: Any, dim: Dims = None, *, keep_attrs: bool | None = None, **given: Any
) -> Any:
    return _by_groups(groupby, op, dim, keep_attrs, _options(op, given, groupby.groupers[0].obj))


def _grouped_quantile(
    op: str,
    groupby: Any,
    q: Any,
    dim: Dims = None,
    *,
    method: str = "linear",
    keep_attrs: bool | None = None,
    skipna: bool | None = None,
) -> Any:
    source = groupby.groupers[0].obj
    if not _served_data(source) or _has_bools(source):
        return NotImplemented
    options = {"q": np.asarray(q, np.float64).tolist(), "method": method, "skipna": skipna}
    return _by_groups(groupby, op, dim, keep_attrs, options)


_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_COMPARISONS = ("__lt__", "__le__", "__gt__", "__ge__")
_REFLECTED = {f"__r{name}__": f"__{name}__" for name in _OPERATORS}


def _grouped_arithmetic(op: str, groupby: Any, other: Any) -> Any:
    source = groupby.groupers[0].obj
    if not (_served_data(source) and isinstance(other, (xr.DataArray, xr.Dataset))):
        return NotImplemented
    if source.chunks and not other.chunks:  # It may lie in a file.
        other = other.chunk().assign_coords(other.coords)
    is_allowed = xr.get_options()["arithmetic_broadcast"]
    if not (is_allowed and _served_data(other)) or groupby.encoded.codes.chunks:
        return NotImplemented
    function = getattr(operator, _REFLECTED.get(op, op))
    return _arithmetic.combine(groupby, other, function, op in _REFLECTED)


def _rolling_reduction(op: str, rolling: Any, keep_attrs: bool | None = None, **given: Any) -> Any:
    if op != "count" and given.get("skipna", False) in (None, True):  # Windows always skip NaN.
        del given["skipna"]
    options = _options(op, given, rolling.obj)
    is_spread = op in ("var", "std", "median")
    if given.keys() - {"ddof"} or (is_spread and _has_bools(rolling.obj)):
        return NotImplemented
    if op == "count" and not all(
        among(v.dims, rolling.dim) for v in variables_of(rolling.obj).values()
    ):
        return NotImplemented  # xarray takes such a variable's values for its counts.
    return _rolling.reduce(rolling, op, keep_attrs, **{name: options[name] for name in given})


def _coarsened(op: str, coarsen: Any, keep_attrs: bool | None = None) -> Any:
    """xarray would hand any other keyword to the function of the coordinates too."""
    function = functools.partial(_reductions.reduce_data, op, **_options(op, {}, coarsen.obj))
    if any(data.ndim + len(coarsen.windows) > MAX_RANK for data in _served_data(coarsen.obj)):
        return NotImplemented
    return coarsen.reduce(function, keep_attrs)


def _pair(op: str, da_a: Any, da_b: Any, dim: Dims, weights: Any, **options: Any) -> Any:
    for array in (da_a, da_b):
        if not (type(array) is xr.DataArray and _served_data(array)) or _has_bools(array):
            return NotImplemented
    if weights is not None or options.get("ddof", 0) not in (0, 1):
        return NotImplemented
    return _pairs.reduce(op, da_a, da_b, dim, **options)


def _cov(
    op: str, da_a: Any, da_b: Any, dim: Dims = None, ddof: int = 1, weights: Any = None
) -> Any:
    return _pair(op, da_a, da_b, dim, weights, ddof=ddof)


def _corr(op: str, da_a: Any, da_b: Any, dim: Dims = None, weights: Any = None) -> Any:
    return _pair(op, da_a, da_b, dim, weights)


def _returned_by(method: str, argument: Any, servers: _Servers) -> _Owners:
    """The classes are found as a user finds them, since their modules move."""
    array = xr.DataArray([0.0], {"time": np.zeros(1, "M8[ns]")}, name="data")
    return {type(getattr(it, method)(argument)): servers for it in (array, array.to_dataset())}


_COMMON = ("sum", "mean", "var", "std", "min", "max", "median", "count")
_REDUCTIONS = dict.fromkeys(_KEYWORDS, _reduction) | {"quantile": _quantile}
_POSITIONS = dict.fromkeys(("argmin", "argmax"), _position)
_WEIGHTED = dict.fromkeys(("sum", "mean", "var", "std"), _weighted_reduction)
_GROUPED = dict.fromkeys(_COMMON, _grouped_reduction) | {"quantile": _grouped_quantile}
_ARITHMETIC = dict.fromkeys((*_REFLECTED, *_REFLECTED.values(), *_COMPARISONS), _grouped_arithmetic)
_ROLLING = dict.fromkeys(_COMMON, _rolling_reduction)
_COARSENED = dict.fromkeys(_COMMON, _coarsened)

# For each family of calls: xarray's classes, and the servers of their methods.
FAMILIES: dict[str, Callable[[], _Owners]] = {
    "reductions": lambda: {xr.DataArray: _REDUCTIONS | _POSITIONS, xr.Dataset: _REDUCTIONS},
    "weighted": lambda: _returned_by("weighted", xr.DataArray(1), _WEIGHTED),
    "groupby": lambda: _returned_by("groupby", "time", _GROUPED | _ARITHMETIC),
    "resample": lambda: _returned_by("resample", {"time": "1D"}, _GROUPED),
    "rolling": lambda: _returned_by("rolling", {"time": 1}, _ROLLING),
    "coarsen": lambda: _returned_by("coarsen", {"time": 1}, _COARSENED),
    "cov and corr": lambda: {xr: {"cov": _cov, "corr": _corr}},
}
