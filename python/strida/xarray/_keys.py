"""Has xarray group the keys that the accessor is given."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import Grouper

from strida.xarray._serving import Labelled

Keys: TypeAlias = Hashable | xr.DataArray | Sequence[Hashable] | Mapping[Any, Grouper]


def in_memory(source: Labelled, keys: Keys) -> tuple[Labelled, Any]:
    """The source and the argument for its `groupby`, with no key left lazy."""
    if isinstance(keys, xr.DataArray):
        return source, keys.copy(data=keys.variable.compute().data) if keys.chunks else keys
    if not isinstance(keys, (Hashable, Mapping, list)):  # xarray reads it, or refuses it.
        return source, keys
    own = {*source.coords, *getattr(source, "data_vars", ())}
    is_several = isinstance(keys, (Mapping, list)) or (isinstance(keys, tuple) and keys not in own)
    names: Any = keys if is_several else [keys]
    source = source.copy(deep=False)
    for name in names:
        if name not in source.dims:  # One such as "time.month" derives from a variable.
            source[name if name in own else str(name).partition(".")[0]].variable.load()
    return source, names


def encode(source: Labelled, keys: Any) -> tuple[Any, xr.Variable]:
    """A GroupBy that has the labels, and each element's number among those.

    xarray walks through a key in Python. So of a vector with repeats it is shown each value once.
    """
    key = source[keys[0]] if isinstance(keys, list) and len(keys) == 1 else keys
    if isinstance(key, xr.DataArray) and key.ndim == 1:
        numbers, values = pd.factorize(key.to_index(), use_na_sentinel=False)
        if len(values) < key.size:
            xr.align(source, key, join="exact", copy=False)
            # One repeat stays, since xarray leaves a descending index without any unsorted.
            positions = np.zeros(len(values) + 1, np.intp)
            positions[numbers] = np.arange(key.size)
            few = key.isel({key.dims[0]: positions})
            groupby = few.groupby(few)
            return groupby, xr.Variable(key.dims, groupby.encoded.codes.values[numbers])
    whole = source.groupby(keys)
    return whole, whole.encoded.codes.variable
