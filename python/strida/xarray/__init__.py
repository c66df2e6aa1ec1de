"""Runs xarray on strida: unchanged code after `accelerate()`, or single calls by `.strida`.

Importing this module registers that accessor on DataArray and Dataset: `da.strida.mean("time")`.
xarray aligns, groups and labels, so dimensions, coordinates, names, attributes and the default of
`skipna` are its own, and Dask arrays stay lazy. Result types are xarray's under the switch, and
strida's from the accessor. A variable that does not hold real numbers in a NumPy or Dask array is
left to xarray.
"""

import xarray as _xr

from strida.xarray._accessor import Accessor
from strida.xarray._switch import Switch, accelerate

__all__ = ["Accessor", "Switch", "accelerate"]

_xr.register_dataarray_accessor("strida")(Accessor)
_xr.register_dataset_accessor("strida")(Accessor)
