"""Checks a call before anything is computed, and cuts its arrays into blocks that go together."""

import copy
import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import dask.array as da
import dask.config
import dask.utils
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed
from numpy.typing import NDArray

import strida
from strida import _containers, _labelled
from strida._arrays import to_numpy
from strida._masked import split

Array: TypeAlias = NDArray[Any]
Lazy: TypeAlias = da.Array
# The sizes of the blocks on one axis. Those that are not known are NaN.
Sizes: TypeAlias = tuple[Any, ...]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
# For each array, the axes on which only its computed blocks can show a wrong extent, and for each
# of those the array to compare it with.
_Unchecked: TypeAlias = dict[str, list[tuple[int, str]]]

_DATA = ("x", "y")


def as_array(value: Any, argument: str) -> Any:
    """Dask's array of what is lazy, and NumPy's of anything else. Either keeps a mask."""
    if is_dask_collection(value) and hasattr(value, "map_partitions") and hasattr(value, "index"):
        # Dask's own conversion of a series or a frame makes objects of a nullable column.
        empty = as_array(value._meta, argument)
        parts = (delayed(as_array)(part, argument) for part in value.to_delayed())
        shape = (math.nan, *empty.shape[1:])
        return da.concatenate([da.from_delayed(part, shape, meta=empty) for part in parts])
    is_stack = isinstance(value, (list, tuple)) and da.Array in map(type, value)
    if is_stack or is_dask_collection(value):
        return da.asarray(value)
    data, present = split(value)
    array = to_numpy(data, argument)
    return array if present is None else np.ma.masked_array(array, ~present)


def _stand_in(array: Any) -> Array:
    """Zeros of the array's type and rank, with at most one element."""
    return np.zeros([int(extent != 0) for extent in array.shape], array.dtype)


def meta(rank: int, dtype: Any) -> Array:
    return np.empty((0,) * rank, dtype)


def chunk_limit() -> int:
    return dask.utils.parse_bytes(dask.config.get("array.chunk-size"))


def _split(chunks: Sizes, most: int) -> Sizes:
    """Cuts each chunk into as few, and as even, pieces as keep within `most`."""
    counts = [(chunk, math.ceil(chunk / most)) for chunk in chunks]
    return tuple((chunk + i) // count for chunk, count in counts for i in range(count))


def within_limit(x: Lazy, given: dict[int, Sizes]) -> dict[int, Sizes]:
    """Those chunks, and the ones for the other axes that keep to Dask's limit.

    The last axes are split last, since they are usually contiguous.
    """
    if not x.size > 0 or all(max(sizes) <= max(x.chunks[axis]) for axis, sizes in given.items()):
        return given
    slices = chunk_limit() // (x.dtype.itemsize * math.prod(map(max, given.values())))
    chunks = dict(given)
    for axis in reversed(range(x.ndim)):
        if axis not in given:
            chunks[axis] = _split(x.chunks[axis], max(slices, 1))
            slices //= max(chunks[axis])
    return chunks


def _with_rank(array: Any, rank: int) -> Any:
    return array if array.ndim == rank else array[(None,) * (rank - array.ndim)]


def _matching(own: Sizes, wanted: Sizes, argument: str) -> Sizes:
    """The blocks on one axis of an array that broadcasts to x."""
    extent, wanted_extent = sum(own), sum(wanted)
    if extent == 1:
        return (1,)
    if extent == wanted_extent:
        return wanted
    if not math.isnan(extent + wanted_extent):
        raise ValueError(f"{argument}: expected an extent of 1 or {wanted_extent}, got {extent}")
    if len(own) != len(wanted):
        raise ValueError(
            f"{argument}: expected the chunks of x, since sizes are unknown; "
            "compute_chunk_sizes() finds them"
        )
    return own


def _chunked_like(chunks: list[Sizes], array: Any, argument: str) -> Any:
    """The array in blocks that broadcast to those chunks. Nothing is expanded."""
    is_lazy = isinstance(array, da.Array)
    own = array.chunks if is_lazy else [(extent,) for extent in array.shape]
    matched = [_matching(*pair, argument) for pair in zip(own, chunks, strict=True)]
    if is_lazy:
        changed = {axis: new for axis, new in enumerate(matched) if new != own[axis]}
        if not changed or array.size != 0:
            return array.rechunk(changed) if changed else array
        array = np.empty(array.shape, array.dtype)  # Dask does not rechunk an empty array.
    if type(array) is np.ndarray and array.size:
        for axis, stride in enumerate(array.strides):  # Dask would copy what is repeated.
            if stride == 0 and sum(chunks[axis]) == array.shape[axis]:
                array, matched[axis] = array[(slice(None),) * axis + (slice(1),)], (1,)
    return da.from_array(array, tuple(matched))


def _apply(function: Callable[..., Any], op: str, unchecked: _Unchecked, *blocks: Any) -> Any:
    """Calls the function with plain blocks by name. All their masks become `where`."""
    named = dict(zip(unchecked, blocks, strict=True))
    for name, axes in unchecked.items():
        for axis, leader in axes:
            if (extent := named[name].shape[axis]) != (wanted := named[leader].shape[axis]):
                raise ValueError(
                    f"{op}: {name}: expected an extent of {wanted} for a chunk of x, got {extent}"
                )
    plain = _containers.unwrap(op, {"where": None} | named)
    arrays = {name: np.asarray(block) for name, block in plain.items() if block is not None}
    with np.errstate(all="ignore"):
        return function(**arrays)


class Call:
    """A call of one of strida's functions, whose arrays are or become lazy.

    Attributes:
        options: The arguments that are no arrays, and those arrays that have no blocks yet.
        arrays: Dask arrays of one rank, in blocks that broadcast to `chunks`.
    """

    def __init__(self, op: str, arguments: dict[str, Any]) -> None:
        if arguments.pop("out", None) is not None:
            raise TypeError(f"{op}: out: expected None, since the result is lazy")
        _labelled.check(op, arguments)
        self.op, self.options = op, arguments
        given = {name: self.pop(name) for name in _DATA if name in arguments}
        rank = max(array.ndim for array in given.values())
        data = {name: _with_rank(da.asarray(array), rank) for name, array in given.items()}
        # The array whose chunks each axis takes. One that came with chunks goes first.
        names = sorted(given, key=lambda name: not isinstance(given[name], da.Array))
        self._leaders = [min(names, key=lambda n: data[n].shape[axis] == 1) for axis in range(rank)]
        chunks = (data[name].chunks[axis] for axis, name in enumerate(self._leaders))
        self.chunks = [(1,) if sum(sizes) == 1 else sizes for sizes in chunks]
        self.arrays: dict[str, Lazy] = {}
        self._unchecked: _Unchecked = {}
        for name, array in given.items():
            self.add(name, data[name] if name in self._leaders else array)
        if (where := self.pop("where")) is not None:
            self.add("where", where)

    def pop(self, name: str) -> Any:
        """Takes an array out of the options, or None if it was left out."""
        value = self.options.pop(name, None)
        is_left_out = value is None and name not in (*_DATA, "labels")
        return None if is_left_out else as_array(value, f"{self.op}: {name}")

    @property
    def rank(self) -> int:
        return len(self.chunks)

    @functools.cached_property
    def axes(self) -> tuple[int, ...]:
        """The reduced axes, in ascending order."""
        axis = self.options["axis"]
        strida.count(np.zeros((1,) * self.rank), axis)  # This refuses a bad one.
        listed = range(self.rank) if axis is None else axis if np.ndim(axis) else [axis]
        return tuple(sorted(operator.index(each) % self.rank for each in listed))

    def add(self, name: str, array: Any, exact: Iterable[int] = (), whole: int = -1) -> None:
        """Gives an array blocks that go with those of x.

        It broadcasts to x, but not on the `exact` axes. On the axis `whole` it has any extent.
        """
        argument = f"{self.op}: {name}"
        if array.ndim > self.rank:
            raise ValueError(f"{argument}: expected at most {self.rank} axes, got {array.ndim}")
        array, chunks, unchecked = _with_rank(array, self.rank), list(self.chunks), []
        for axis, extent in enumerate(array.shape):
            wanted = sum(chunks[axis])
            if axis == whole:
                chunks[axis] = (extent,)
            elif math.isnan(extent + wanted):
                if axis in exact or (extent != 1 and len(chunks[axis]) > 1):
                    unchecked.append((axis, self._leaders[axis]))
            elif axis in exact and extent != wanted:
                raise ValueError(f"{argument}: expected {wanted} on axis {axis}, got {extent}")
        self.arrays[name], self._unchecked[name] = _chunked_like(chunks, array, argument), unchecked

    def add_vector(self, name: str, vector: Any, is_whole: bool = False) -> None:
        """A vector with an element for each position on the one reduced axis, or else whole."""
        (axis,) = self.axes
        column = vector[(slice(None),) + (None,) * (self.rank - 1 - axis)]
        self.add(name, column, exact=[axis], whole=axis if is_whole else -1)

    def rechunk(self, chunks: dict[int, Sizes]) -> None:
        self.chunks = [chunks.get(axis, old) for axis, old in enumerate(self.chunks)]
        for name, array in self.arrays.items():
            self.arrays[name] = _chunked_like(self.chunks, array, f"{self.op}: {name}")

    def rechunk_whole(self) -> None:
        """Joins the chunks on the reduced axes. Without known sizes, that is left to the task."""
        x = self.arrays["x"]
        if x.size > 0:
            self.rechunk(within_limit(x, {axis: (x.shape[axis],) for axis in self.axes}))

    def add_numbers(self, name: str, numbers: Array) -> None:
        """A number for each chunk on the one reduced axis."""
        shape = [len(numbers) if axis in self.axes else 1 for axis in range(self.rank)]
        self.arrays[name], self._unchecked[name] = da.from_array(numbers.reshape(shape), 1), []

    def on_parts(self, parts: list[slice]) -> "Call":
        """The same call on those parts of the one reduced axis."""
        (axis,), other = self.axes, copy.copy(self)
        other.arrays, other._unchecked = dict(self.arrays), dict(self._unchecked)
        for name, array in self.arrays.items():
            if array.shape[axis] == sum(self.chunks[axis]):
                pieces = [array[(slice(None),) * axis + (part,)] for part in parts]
                other.arrays[name] = da.concatenate(pieces, axis, allow_unknown_chunksizes=True)
        other.rechunk({axis: other.arrays["x"].chunks[axis]})
        return other

    def trial(self, **arguments: Any) -> Any:
        """Runs the function on stand-ins, for its errors and the types of its results."""
        stand_ins = {name: _stand_in(array) for name, array in self.arrays.items()}
        return getattr(strida, self.op)(**stand_ins | self.options | arguments)

    def blockwise(self, function: Callable[..., Any], index: Iterable[int], **options: Any) -> Lazy:
        """Dask's `blockwise`, with the axes of x numbered from 0. The function gets keywords."""
        axes = tuple(range(self.rank))
        result: Lazy = da.blockwise(
            functools.partial(_apply, function, self.op, dict(self._unchecked)),
            tuple(index),
            *(item for array in self.arrays.values() for item in (array, axes)),
            align_arrays=False,
            adjust_chunks=dict(enumerate(self.chunks)),
            token=f"strida-{self.op}-part",
            **options,
        )
        return result


def lazy_version(
    function: Callable[Parameters, Any], build: Callable[[Call], Result], note: str = ""
) -> Callable[Parameters, Result]:
    """A function with the name and the signature of strida's, whose result `build` makes."""
    name, signature = function.__name__, inspect.signature(function)

    @functools.wraps(function)
    def lazy(*positional: Parameters.args, **named: Parameters.kwargs) -> Result:
        bound = signature.bind(*positional, **named)
        bound.apply_defaults()
        return build(Call(name, dict(bound.arguments)))

    lazy.__module__, lazy.__doc__ = "strida.dask", f"A lazy `strida.{name}`. {note}".strip()
    return lazy
