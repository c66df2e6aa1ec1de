"""Which variables strida serves, and how it is called on their data."""

import importlib
from collections.abc import Callable, Collection, Hashable, Iterable
from types import EllipsisType
from typing import Any, TypeAlias, TypeVar

import numpy as np
import xarray as xr

import strida
from strida._packages import lineage
from strida._types import MAX_RANK

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)
Dims: TypeAlias = str | Collection[Hashable] | EllipsisType | None

# Names the one variable of a DataArray while it is in a Dataset.
ONLY = "<strida>"


def is_lazy(data: Any) -> bool:
    return "dask.Array" in lineage(type(data))


def kind_of(data: Any) -> type:
    """The class of the array, or of its chunks."""
    return type(data._meta if is_lazy(data) else data)


def is_served(data: Any) -> bool:
    """Whether these are real numbers in a NumPy array, or in a Dask array of such.

    Another subclass may mean more than its numbers, as one with units does.
    """
    dtype = data.dtype
    is_real = isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8
    is_numpy = kind_of(data) in (np.ndarray, np.memmap, np.ma.MaskedArray)
    return is_real and is_numpy and data.ndim <= MAX_RANK


def run(op: str, data: Any, *arguments: Any, **options: Any) -> Any:
    """Calls strida's function; lazily, if any array is Dask's. `skipna` may be None."""
    arrays = (data, *arguments, options.get("weights"))
    module = importlib.import_module("strida.dask") if any(map(is_lazy, arrays)) else strida
    if options.get("skipna", False) is None:
        options["skipna"] = data.dtype.kind == "f"
    return getattr(module, op)(data, *arguments, **options)


def with_room_for_nan(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The float that xarray takes for a type once it may have missing values."""
    if dtype.kind == "b":
        return np.dtype(np.float64)
    return np.result_type(dtype, np.float16 if dtype.kind == "f" else np.float32)


def with_enough(result: Any, counts: Any, least: int) -> Any:
    """NaN where fewer than `least` elements were present."""
    dtype = with_room_for_nan(result.dtype)
    return np.where(counts >= least, result.astype(dtype, copy=False), dtype.type(np.nan))


def as_numpy_quantile(result: Any, method: Any) -> Any:
    """In NumPy's type, which is float64 under a method that interpolates."""
    dtype = np.quantile(np.zeros(1, result.dtype), [0.5], method=method).dtype
    return result if dtype == result.dtype else result.astype(dtype)


def keeps_attrs(keep_attrs: bool | None) -> bool:
    """For the methods that keep them by default."""
    return xr.get_options()["keep_attrs"] is not False if keep_attrs is None else keep_attrs


def quantile_keeps_attrs(keep_attrs: bool | None) -> bool:
    """The default depends on xarray's release, and is that of its plain reductions."""
    return bool(xr.Variable((), 0, {"kept": True}).count(keep_attrs=keep_attrs).attrs)


def named_dims(dim: Dims, known: Collection[Hashable]) -> list[Hashable]:
    """The names in `dim`, which must all be known."""
    if dim is None or dim is ...:
        return list(known)
    is_one = isinstance(dim, str) or not isinstance(dim, Iterable)
    names: list[Any] = [dim] if is_one else list(dim)
    if missing := tuple(name for name in names if name not in known):
        raise ValueError(f"Dimensions {missing} not found in data dimensions {tuple(known)}")
    return names


def among(dims: Iterable[Hashable], others: Collection[Hashable]) -> list[Hashable]:
    return [name for name in dims if name in others]


def variables_of(source: xr.DataArray | xr.Dataset) -> dict[Hashable, xr.Variable]:
    """Those that hold its data."""
    if isinstance(source, xr.DataArray):
        return {ONLY: source.variable}
    return {name: source.variables[name] for name in source.data_vars}


def through_dataset(source: Labelled, function: Callable[[xr.Dataset], xr.Dataset]) -> Labelled:
    if isinstance(source, xr.Dataset):
        return function(source)
    array = function(source.to_dataset(name=ONLY))[ONLY]
    array.name = source.name
    return array
