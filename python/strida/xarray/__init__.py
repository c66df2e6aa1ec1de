"""Registers the accessor `.strida` on xarray's DataArray and Dataset: `da.strida.mean("time")`.

xarray aligns, groups and labels, so dimensions, coordinates, names, attributes and the default of
`skipna` are its own. Result types are strida's, and Dask arrays stay lazy. A variable that does not
hold real numbers in a NumPy or Dask array is left to xarray.
"""

import xarray as _xr

from strida.xarray._accessor import Accessor

__all__ = ["Accessor"]

_xr.register_dataarray_accessor("strida")(Accessor)
_xr.register_dataset_accessor("strida")(Accessor)
