"""The reductions of xarray's `rolling`."""

from typing import Any

import numpy as np
import xarray as xr

from strida.xarray._serving import is_served, keeps_attrs, run, with_enough, with_room_for_nan


def _result_type(op: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """xarray counts, and adds integers, in 64 bits."""
    is_wide = op == "count" or (op in ("sum", "mean") and dtype.kind != "f")
    return np.dtype(np.float64) if is_wide else with_room_for_nan(dtype)


def _along_one_dim(rolling: Any, op: str, options: dict[str, Any]) -> Any:
    (dim,), (window,), (center,) = rolling.dim, rolling.window, rolling.center
    data, axis, least = rolling.obj.data, rolling.obj.get_axis_num(dim), rolling.min_periods
    options = options | {"center": bool(center), "min_count": least}
    if op == "median":
        return run("moving_quantile", data, window, 0.5, axis, **options)
    result = run("moving", data, window, op, axis, **options)
    return with_enough(result, result, least) if op == "count" else result


def _along_several_dims(rolling: Any, op: str, options: dict[str, Any]) -> Any:
    """Reduces xarray's view of the windows, so the time grows with their size."""
    windows = rolling.construct({dim: f"<window {n}>" for n, dim in enumerate(rolling.dim)}).data
    axes = tuple(range(rolling.obj.ndim, windows.ndim))
    result = counts = run("count", windows, axes)
    if op != "count":
        dtype = {"dtype": _result_type(op, rolling.obj.dtype)} if op in ("sum", "mean") else {}
        result = run(op, windows, axes, skipna=True, **dtype, **options)
    return with_enough(result, counts, rolling.min_periods)


def _reduce_array(rolling: Any, op: str, keep_attrs: bool, options: dict[str, Any]) -> xr.DataArray:
    array = rolling.obj
    if not is_served(array.data):
        unserved: xr.DataArray = getattr(rolling, op)(keep_attrs=keep_attrs, **options)
        return unserved
    data = (_along_one_dim if len(rolling.dim) == 1 else _along_several_dims)(rolling, op, options)
    dtype = _result_type(op, array.dtype)
    data = data if data.dtype == dtype else data.astype(dtype)
    return xr.DataArray(
        data, array.coords, array.dims, array.name, array.attrs if keep_attrs else {}
    )


def reduce(rolling: Any, op: str, keep_attrs: bool | None, **options: Any) -> Any:
    """As the method `op` of what `rolling` returned."""
    source, keep_attrs = rolling.obj, keeps_attrs(keep_attrs)
    if isinstance(source, xr.DataArray):
        return _reduce_array(rolling, op, keep_attrs, options)
    arrays = {}
    for name, array in source.data_vars.items():
        if name in rolling.rollings:
            arrays[name] = _reduce_array(rolling.rollings[name], op, keep_attrs, options)
        else:
            arrays[name] = array.copy()
            arrays[name].attrs = array.attrs if keep_attrs else {}
    return xr.Dataset(arrays, source.coords, source.attrs if keep_attrs else None)
