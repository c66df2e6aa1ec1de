"""Which variables strida serves, and how it is called on their data."""

import importlib
from collections.abc import Callable, Collection, Hashable, Iterable
from types import EllipsisType
from typing import Any, TypeAlias, TypeVar

import numpy as np
import xarray as xr

import strida
from strida._types import MAX_RANK

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)
Dims: TypeAlias = str | Collection[Hashable] | EllipsisType | None

# Names the one variable of a DataArray while it is in a Dataset.
ONLY = "<strida>"


def is_served(data: Any) -> bool:
    """Whether these are real numbers in a NumPy array, or in a Dask array of such."""
    dtype = data.dtype
    is_real = isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8
    # A Dask array shows the kind of its chunks in `_meta`.
    is_numpy = isinstance(getattr(data, "_meta", data), np.ndarray)
    return is_real and is_numpy and data.ndim <= MAX_RANK


def run(op: str, data: Any, *arguments: Any, **options: Any) -> Any:
    """Calls strida's function; lazily, if any array is Dask's. `skipna` may be None."""
    arrays = (data, options.get("weights", data))
    is_lazy = not all(isinstance(each, np.ndarray) for each in arrays)
    module = importlib.import_module("strida.dask") if is_lazy else strida
    if options.get("skipna", False) is None:
        options["skipna"] = data.dtype.kind == "f"
    return getattr(module, op)(data, *arguments, **options)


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


def through_dataset(source: Labelled, function: Callable[[xr.Dataset], xr.Dataset]) -> Labelled:
    if isinstance(source, xr.Dataset):
        return function(source)
    array = function(source.to_dataset(name=ONLY))[ONLY]
    array.name = source.name
    return array
