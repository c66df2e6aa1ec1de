"""Refuses xarray and pandas arguments that would be paired against their own labels.

strida pairs elements by position, as NumPy does. Nothing here reads an array's data.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from strida._calls import Call, axes_of
from strida._masked import is_container
from strida._packages import lineage


class _Axis(NamedTuple):
    dimension: Hashable | None  # Only xarray's name says which axis is meant.
    labels: Any  # a pandas index, or None


def _labelled_axes(value: Any, may_broadcast: bool = True) -> list[_Axis]:
    """With `may_broadcast`, the lone column of a frame fits any labels."""
    names = lineage(type(value))
    if "xarray.DataArray" in names or "xarray.Variable" in names:
        indexes = getattr(value, "indexes", {})
        return [_Axis(dimension, indexes.get(dimension)) for dimension in value.dims]
    if "pandas.Series" in names:
        return [_Axis(None, value.index)]
    is_lazy = "dask.DataFrame" in names or "dask_expr.DataFrame" in names
    if "pandas.DataFrame" in names or is_lazy:
        columns = None if may_broadcast and len(value.columns) == 1 else value.columns
        return [_Axis(None, None if is_lazy else value.index), _Axis(None, columns)]
    return []


def _compare(axis: _Axis, other: _Axis, where: str, other_name: str) -> None:
    if None not in (axis.dimension, other.dimension) and axis.dimension != other.dimension:
        raise ValueError(
            f"{where}: expected the dimension {other.dimension!r} of {other_name}, got "
            f"{axis.dimension!r}; arrays pair by position, so transpose or broadcast it first"
        )
    if not (axis.labels is None or other.labels is None or axis.labels.equals(other.labels)):
        raise ValueError(
            f"{where}: expected the index of {other_name}, got other labels or another order; "
            "arrays pair by position, so align or reindex it first"
        )


def _rank(value: Any) -> int:
    if isinstance(value, (list, tuple)):
        return 1 + (_rank(value[0]) if value else 0)
    return int(value.ndim if hasattr(value, "ndim") else np.ndim(getattr(value, "data", value)))


def check(op: str, call: Call) -> None:
    """Raises ValueError if two arguments have different dimensions or indexes on one axis of x."""
    containers = {name: value for name, value in call.items() if is_container(type(value))}
    index = call.get("index")
    if len(containers) < (1 if isinstance(index, Mapping) else 2):
        return
    # A series would run across a lone column, and pair each of its elements with all the rows.
    has_series = any("pandas.Series" in lineage(type(call.get(name))) for name in ("x", "y"))
    strict = ("x", "y") if has_series else ()
    labelled = {name: _labelled_axes(each, name not in strict) for name, each in containers.items()}
    rank = max(_rank(call[name]) for name in ("x", "y", "logits") if name in call)
    placed = [
        (name, position, axis)
        for name, axes in labelled.items()
        for position, axis in zip(axes_of(name, len(axes), call, rank), axes, strict=False)
    ]
    # Of a mesh index, only a mask runs along x.
    for position, vector in index.items() if isinstance(index, Mapping) else ():
        axes = _labelled_axes(vector)
        if len(axes) == 1 and vector.dtype.kind == "b" and position in range(-rank, rank):
            placed.append((f"index[{position}]", position % rank, axes[0]))
    for count, (name, position, axis) in enumerate(placed):
        for other_name, other_position, other in placed[:count]:
            if position == other_position:
                _compare(axis, other, f"{op}: {name}", other_name)
