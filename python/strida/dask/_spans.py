"""Cuts the groups into spans, each of which is one chunk of the result.

Labels in memory tell which chunks hold a span, so that it depends on no others. Lazy labels do not,
and all their groups make one span.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

import strida
from strida.dask._call import Array, Call, Lazy, chunk_limit, meta, within_limit

# Spans that would read the average chunk more often than this are not worth their tasks.
_MOST_READS = 3
# A span of unsorted labels costs a few layers of the graph, so it takes about this many chunks.
_CHUNKS_PER_SPAN = 4
# A group is brought together for a reduction if it has at most this many chunks' positions.
_MOST_JOINED_CHUNKS = 2


def _changes(*keys: Array) -> Array:
    """The places, from 0, at which any of the keys differs from the one before."""
    return np.flatnonzero(np.any([np.diff(key, prepend=-1) for key in keys], 0))


def _on_block(function: Callable[..., Any], x: Array, labels: Array, **named: Any) -> Any:
    """A vector's block has x's rank, and may be cut down to an element that repeats."""
    labels = np.broadcast_to(labels.reshape(-1), x.shape[named["axis"]])
    if "weights" in named:
        named["weights"] = np.broadcast_to(named["weights"], x.shape)
    return function(x, labels, np.asarray(named.pop("size")).item(), **named)


class Groups:
    """The labels of a call, checked.

    Attributes:
        empty: The result of one group with no elements.
        totals: How many positions each group has, if the labels are in memory.
    """

    def __init__(self, call: Call) -> None:
        labels = call.pop("labels")
        if labels.ndim != 1:
            raise ValueError(f"{call.op}: labels: expected a vector, got {labels.ndim} axes")
        if labels.size == 0:  # An empty list becomes floats.
            labels = labels.astype(np.int64)
        one = {name: np.zeros((1,) * call.rank, array.dtype) for name, array in call.arrays.items()}
        self.empty = call.trial(**one, labels=[-1], size=1)
        is_lazy = not isinstance(labels, np.ndarray)
        met = np.zeros(0, labels.dtype) if is_lazy else np.ma.compressed(labels)
        totals = strida.group_reduce(met, met, call.options["size"], "count")  # This checks them.
        if not is_lazy and np.ma.is_masked(labels):
            labels = np.ma.filled(labels.astype(np.int64), -1)
        self.call, self.labels = call, labels if is_lazy else np.asarray(labels)
        self.totals: Any = None if is_lazy else totals
        self.size, (self.axis,) = operator.index(call.options["size"]), call.axes

    @property
    def _chunks(self) -> Array:
        return np.array(self.call.chunks[self.axis])

    @property
    def _can_be_cut(self) -> bool:
        is_known = self.totals is not None and self.totals.any()
        return bool(is_known and len(self._chunks) > 1 and self._chunks.sum() == len(self.labels))

    @functools.cached_property
    def _are_sorted(self) -> bool:
        labels = self.labels
        return self._can_be_cut and bool(labels[0] >= 0 and (labels[:-1] <= labels[1:]).all())

    @property
    def _windows(self) -> Array:
        """Numbers the groups' stretches that keep a result within the limit, or as large as x's."""
        kept = [sizes for axis, sizes in enumerate(self.call.chunks) if axis != self.axis]
        row_bytes = self.empty.nbytes * math.prod(map(max, kept))
        most = chunk_limit() // row_bytes if row_bytes > 0 else self.size
        return np.arange(self.size) // max(most, self._chunks.max())

    @property
    def are_cheap_to_join(self) -> bool:
        if self._are_sorted:
            return bool(self.totals.max() <= _MOST_JOINED_CHUNKS * self._chunks.max())
        return len(self._chunks) == 1

    def _mapped(self, call: Call, size: int | None, options: dict[str, Any]) -> Lazy:
        """With a size, all chunks of the axis go into one. Otherwise each has a size of its own."""
        index, new_axes = list(range(call.rank)), {}
        options = {name: value for name, value in options.items() if name != "size"}
        if size is not None:
            call.rechunk_whole()
            index[self.axis], new_axes[call.rank], options["size"] = call.rank, size, size
        if self.empty.ndim > call.rank:
            index.insert(0, call.rank + 1)
            new_axes[index[0]] = len(self.empty)
        return call.blockwise(
            functools.partial(_on_block, getattr(strida, call.op), **options),
            index,
            concatenate=True,
            new_axes=new_axes,
            meta=meta(self.empty.ndim, self.empty.dtype),
        )

    def map_whole(self, **changes: Any) -> Lazy:
        """Brings each group into one chunk, and has strida's own function serve that."""
        call, options = self.call, self.call.options | changes | {"axis": self.axis}
        if not self._are_sorted:
            return self.map_spans(lambda span, totals, size: self._mapped(span, size, options))
        # A group that crosses from chunk to chunk is a span by itself, so that only it is copied.
        ends = self.totals.cumsum()
        starts = np.minimum(ends - self.totals, ends[-1] - 1)
        homes = self._chunks.cumsum().searchsorted([starts, np.maximum(ends - 1, starts)], "right")
        firsts = _changes(*homes, self._windows)
        sizes, lengths = np.diff(firsts, append=self.size), np.add.reduceat(self.totals, firsts)
        call.rechunk(within_limit(call.arrays["x"], {self.axis: tuple(lengths.tolist())}))
        call.add_vector("labels", np.asarray(self.labels, np.int64) - firsts.repeat(lengths))
        call.add_numbers("size", sizes)
        call.chunks[self.axis] = tuple(sizes.tolist())
        return self._mapped(call, None, options)

    def _holders(self, firsts: Array) -> list[Array]:
        """The chunks that hold each span."""
        count, labels = len(self._chunks), np.asarray(self.labels, np.int64)
        spans = np.arange(len(firsts)).repeat(np.diff(firsts, append=self.size))
        pairs = (spans.take(labels, mode="clip") * count + np.arange(count).repeat(self._chunks))[
            labels >= 0
        ]
        span, chunk = np.divmod(np.unique(pairs[_changes(pairs)]), count)
        return np.split(chunk, span.searchsorted(np.arange(1, len(firsts))))

    def _spans(self) -> tuple[Array, list[Array]]:
        """Neighbours that begin in the same chunk make a span, unless groups lie all over."""
        count, needed = len(self._chunks), _changes(self._windows)
        numbers = np.arange(count, dtype=np.int32).repeat(self._chunks)
        met = np.flatnonzero(self.totals)
        wanted = met[_changes(strida.group_reduce(numbers, self.labels, self.size, "min")[met])]
        if 1 < len(wanted) <= _MOST_READS * count:
            firsts = np.union1d(
                wanted[:: math.ceil(_CHUNKS_PER_SPAN * len(wanted) / count)][1:], needed
            )
            if sum(map(len, holders := self._holders(firsts))) <= _MOST_READS * count:
                return firsts, holders
        return needed, self._holders(needed)

    def map_spans(self, serve: Callable[[Call, Array | None, int], Lazy]) -> Lazy:
        """`serve` gets the call on the chunks that hold a span, and the span's totals and size."""
        if not self._can_be_cut:
            self.call.add_vector("labels", self.labels)
            return serve(self.call, self.totals, self.size)
        (firsts, holders), edges, results = self._spans(), np.r_[0, self._chunks.cumsum()], []
        for (first, end), held in zip(
            itertools.pairwise([*firsts.tolist(), self.size]), holders, strict=True
        ):
            runs = np.split(held, np.flatnonzero(np.diff(held) > 1) + 1) if held.size else []
            parts = [slice(int(edges[run[0]]), int(edges[run[-1] + 1])) for run in runs] or [
                slice(1)
            ]
            labels = np.concatenate(
                [self.labels[part] for part in parts], dtype=np.int64, casting="unsafe"
            )
            if len(firsts) > 1:
                labels = np.where((first <= labels) & (labels < end), labels - first, -1)
            span = self.call.on_parts(parts)
            span.add_vector("labels", labels)
            results.append(serve(span, self.totals[first:end], end - first))
        axis = self.axis + self.empty.ndim - self.call.rank
        whole: Lazy = da.concatenate(results, axis, allow_unknown_chunksizes=True)
        return whole
