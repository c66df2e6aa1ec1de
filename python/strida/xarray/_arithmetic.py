"""Arithmetic between a GroupBy and a table with an entry for each group: `by_month - normals`.

xarray first expands the table to the source's size. Here that is put off until NumPy's ufunc is
called, and is then done in blocks that stay in the cache. The bits are NumPy's.
"""

import dataclasses
import functools
import importlib
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from numpy.lib.mixins import NDArrayOperatorsMixin

import strida
from strida.xarray._serving import ONLY, among, is_lazy, is_served, variables_of

_Block: TypeAlias = tuple[slice, ...]

# The most elements in a block, and the fewest in a run that is worth a call of its own. The
# benchmark's suite `scripts` set them.
_BLOCK_SIZE, _RUN_SIZE = 2**19, 2**17
# A lazy chunk needs the entries of all groups, so they may be at most this many times its size.
# It bounds memory, and is not tuned.
_TABLE_PER_CHUNK = 8


def _blocks(shape: tuple[int, ...]) -> Iterator[_Block]:
    """Cuts as few leading axes as will do."""
    axis = next(n for n in range(len(shape)) if math.prod(shape[n + 1 :]) <= _BLOCK_SIZE)
    step = _BLOCK_SIZE // max(math.prod(shape[axis + 1 :]), 1)
    rest = (slice(None),) * (len(shape) - axis - 1)
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*(slice(n, n + 1) for n in outer), slice(start, start + step), *rest)


def _part(array: Any, block: _Block) -> Any:
    """Of an array that broadcasts."""
    cuts = zip(block, array.shape, strict=True)
    return array[tuple(cut if extent > 1 else slice(None) for cut, extent in cuts)]


def _fill(
    function: Callable[..., Any], axis: int, x: Any, table: Any, codes: Any, out: Any
) -> None:
    """One block. A long run of one group needs no expansion."""
    before, after = [slice(None)] * axis, [slice(None)] * (out.ndim - axis - 1)
    if codes.size == 1:
        function(x, table[(*before, codes.item(), *[None] * codes.ndim)], out=out)
    elif (
        codes.ndim == 1
        and (edges := np.flatnonzero(np.diff(codes)) + 1).size * _RUN_SIZE < out.size
    ):
        for start, stop in itertools.pairwise([0, *edges, None]):
            run = (*before, slice(start, stop), *after)
            function(_part(x, run), table[(*before, codes[start], None)], out=out[run])
    else:
        shape = table.shape[:axis] + codes.shape + table.shape[axis + 1 :]
        room = out if (out.shape, out.dtype) == (shape, table.dtype) else None
        # The codes are in range, and in this mode NumPy writes without a buffer.
        function(x, table.take(codes, axis, room, "clip"), out=out)


def _apply(function: Callable[..., Any], axis: int, x: Any, table: Any, codes: Any) -> Any:
    """`function(x, table.take(codes, axis))`. The function also takes `out`."""
    if np.ma.isMaskedArray(x) or np.ma.isMaskedArray(table):  # Dask may not have known.
        return function(x, table.take(codes, axis))
    end, table = axis + codes.ndim, np.ascontiguousarray(table)
    shape = np.broadcast_shapes(x.shape, table.shape[:axis] + codes.shape + table.shape[axis + 1 :])
    result = np.empty(shape, function(np.empty(0, x.dtype), np.empty(0, table.dtype)).dtype)

    def fill(blocks: list[_Block]) -> None:
        with np.errstate(all="ignore"):
            for block in blocks:
                entries = _part(table, (*block[:axis], slice(None), *block[end:]))
                _fill(
                    function, axis, _part(x, block), entries, codes[block[axis:end]], result[block]
                )

    blocks = list(_blocks(shape)) if result.size else []
    share = math.ceil(len(blocks) / strida.get_num_threads()) or 1
    with ThreadPoolExecutor(strida.get_num_threads()) as pool:
        others = pool.map(fill, [blocks[n : n + share] for n in range(share, len(blocks), share)])
        fill(blocks[:share])
        list(others)  # This raises their errors.
    return result


def _swapped(ufunc: np.ufunc, first: Any, second: Any, **options: Any) -> Any:
    return ufunc(second, first, **options)


@dataclasses.dataclass(eq=False)
class _Expansion(NDArrayOperatorsMixin):
    """Stands for `table.take(codes, axis)`, broadcast to `shape`, in one binary operation."""

    table: Any
    codes: Any
    axis: int
    shape: tuple[int, ...]

    @property
    def dtype(self) -> Any:
        return self.table.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array_function__(self, *_: Any) -> Any:
        """xarray holds only an array that has this method."""
        return NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, first: Any, second: Any) -> Any:
        x = second if first is self else first
        function = functools.partial(_swapped, ufunc) if first is self else ufunc
        apply = functools.partial(_apply, function, self.axis)
        if not (is_lazy(x) or is_lazy(self.table)):
            return apply(x, self.table, self.codes)
        axes, end = tuple(range(self.ndim)), self.axis + self.codes.ndim
        return importlib.import_module("dask.array").blockwise(
            *(apply, axes, x, axes),
            *(self.table, (*axes[: self.axis], self.ndim, *axes[end:])),
            *(self.codes, axes[self.axis : end]),
            concatenate=True,
            meta=function(np.empty((0,) * self.ndim, x.dtype), np.empty((), self.dtype)[None][:0]),
            token=f"strida-{ufunc.__name__}",
        )


def _expand(
    table: xr.Variable, name: Hashable, codes: xr.Variable, x: xr.Variable, is_first: bool
) -> xr.Variable:
    """The table's entry for each code, ready to meet x. `name` is the dimension of the groups."""
    if name not in table.dims:
        return table
    own = [new for old in table.dims for new in (codes.dims if old == name else [old])]
    dims = list(dict.fromkeys([*own, *x.dims] if is_first else [*x.dims, *own]))
    keyed = among(dims, codes.dims)
    axis, sizes = dims.index(keyed[0]), {**table.sizes, **codes.sizes, **x.sizes}
    longest = math.prod(max(x.chunksizes.get(dim, [sizes[dim]])) for dim in keyed)
    if not (
        is_served(x.data)
        and is_served(table.data)
        and dims[axis : axis + len(keyed)] == keyed
        and table.sizes[name] <= _TABLE_PER_CHUNK * longest
    ):
        return (table.chunk({name: 1}) if x.chunks else table).isel({name: codes})
    entries = table.set_dims([*dims[:axis], name, *dims[axis + len(keyed) :]]).data
    shape = tuple(sizes[dim] for dim in dims)
    return xr.Variable(
        dims, _Expansion(entries, codes.transpose(*keyed).data, axis, shape), table.attrs
    )


def combine(groupby: Any, other: Any, function: Callable[[Any, Any], Any], is_first: bool) -> Any:
    """As `function(groupby, other)`, or with `is_first` the other way round.

    It is NotImplemented unless each element has a group, and each group an element.
    """
    (grouper,) = groupby.groupers
    source, name, encoded = grouper.obj, grouper.name, groupby.encoded
    codes, labels = encoded.codes, encoded.unique_coord
    if (
        name not in other.dims
        or not isinstance(labels, xr.Variable)
        or labels.size != len(encoded.full_index)
        or codes.dims != grouper.group.dims
        or not set(codes.dims) <= set(source.dims)
        or set(codes.dims) & (set(other.dims) - {name})
        or (codes.values < 0).any()
    ):
        return NotImplemented

    # As in xarray, the table's scalar coordinates come to run along the keys.
    scalars = {n: c.variable for n, c in other.coords.items() if not c.ndim}
    other = other.assign_coords(
        {n: c.set_dims({name: other.sizes[name]}) for n, c in scalars.items()}
    )
    other, _ = xr.align(other, xr.DataArray(labels, {name: labels.data}), join="right", copy=False)
    join = xr.get_options()["arithmetic_join"]
    if is_first:
        other, source = xr.align(other, source, join=join, exclude=[name], copy=False)
    else:
        source, other = xr.align(source, other, join=join, exclude=[name], copy=False)

    sources, tables = variables_of(source), variables_of(other)
    if isinstance(other, xr.DataArray):
        tables = dict.fromkeys(sources, other.variable)
    elif isinstance(source, xr.DataArray):
        sources = dict.fromkeys(tables, source.variable)
    if join != "inner" and sources.keys() != tables.keys():
        return NotImplemented
    variables = {
        key: _expand(tables[key], name, codes.variable, sources[key], is_first)
        for key in among(tables, sources)
    }
    if not any(isinstance(variable.data, _Expansion) for variable in variables.values()):
        return NotImplemented
    coords = other.coords.to_dataset().isel({name: codes}).coords
    if isinstance(source, xr.DataArray) and isinstance(other, xr.DataArray):
        expanded: Any = xr.DataArray(variables[ONLY], coords, name=other.name)
    else:
        expanded = xr.Dataset(variables, coords, other.attrs)
    result = function(expanded, source) if is_first else function(source, expanded)
    return _arranged(result, source, grouper.group)


def _arranged(result: Any, source: Any, key: xr.DataArray) -> Any:
    """xarray broadcasts the coordinates on a part of the key, and puts new dimensions first."""
    for name in set(source.coords) - set(source.xindexes) if key.ndim > 1 else ():
        if set(source[name].dims) < set(key.dims):
            result[name] = source[name].reset_coords(drop=True).broadcast_like(key)
    for name in list(result) if isinstance(source, xr.Dataset) else ():
        for dim in key.dims:
            if dim not in source[name].dims:
                result[name] = result[name].transpose(dim, ...)
    return result
