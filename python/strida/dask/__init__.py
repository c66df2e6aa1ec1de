"""strida's reductions, quantiles and top-k, from Dask arrays to lazy Dask arrays.

Each function has the signature and the meaning of its namesake in `strida`, but refuses `out`.
Chunks give partial results, which Dask's tree joins. Quantiles and sorted groups rechunk instead.
A result may depend on the chunks in its last bits, but not on the scheduler or the workers.

Dask already runs a task on each core, so give its workers STRIDA_NUM_THREADS=1.
"""

import strida
from strida.dask import _quantiles, _reductions, _selection, _windows
from strida.dask._call import lazy_version as _lazy

__all__ = [
    "abs_max",
    "argmax",
    "argmin",
    "comoments",
    "corr",
    "count",
    "cov",
    "group_quantile",
    "group_reduce",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "moments",
    "moving",
    "moving_quantile",
    "prod",
    "quantile",
    "std",
    "sum",
    "sum_squares",
    "topk",
    "var",
]

_IN_FLOAT64 = "Floats are added in float64, and rounded once."
_READ_ONCE = "One `dask.compute` of all its results reads the data once."
_FIRST_WINS = "Of equal elements the first wins, whatever the chunks."
_SPANS = (
    "With labels in memory, each chunk of the result depends only on the chunks that hold its "
    "groups. Lazy labels put all groups in one chunk, and are checked when that is computed."
)
_RECHUNKS = (
    "It is exact, so each slice must fit in a worker's memory. If the reduced axes have several "
    "chunks, x is rechunked, within Dask's `array.chunk-size` where one slice allows it."
)
_OVERLAPS = (
    "Each chunk reads the ends of its neighbours. Chunks that are shorter than that reach are "
    "joined first."
)

sum = _lazy(strida.sum, _reductions.reduce, _IN_FLOAT64)
mean = _lazy(strida.mean, _reductions.reduce, _IN_FLOAT64)
sum_squares = _lazy(strida.sum_squares, _reductions.reduce, _IN_FLOAT64)
prod = _lazy(strida.prod, _reductions.reduce)
logsumexp = _lazy(strida.logsumexp, _reductions.reduce)
min = _lazy(strida.min, _reductions.reduce)
max = _lazy(strida.max, _reductions.reduce)
abs_max = _lazy(strida.abs_max, _reductions.reduce)
count = _lazy(strida.count, _reductions.reduce)
var = _lazy(strida.var, _reductions.reduce)
std = _lazy(strida.std, _reductions.reduce)
moments = _lazy(strida.moments, _reductions.reduce_to_tuple, _READ_ONCE)
comoments = _lazy(strida.comoments, _reductions.reduce_to_tuple, _READ_ONCE)
cov = _lazy(strida.cov, _reductions.reduce)
corr = _lazy(strida.corr, _reductions.reduce)
group_reduce = _lazy(strida.group_reduce, _reductions.reduce_groups, _SPANS)
group_quantile = _lazy(
    strida.group_quantile,
    _quantiles.find_group_quantiles,
    f"{_SPANS} It is exact, so those chunks of one slice must fit in a worker's memory.",
)
quantile = _lazy(strida.quantile, _quantiles.find_quantiles, _RECHUNKS)
median = _lazy(strida.median, _quantiles.find_quantiles, _RECHUNKS)
moving = _lazy(strida.moving, _windows.slide, _OVERLAPS)
moving_quantile = _lazy(strida.moving_quantile, _windows.slide, _OVERLAPS)
argmin = _lazy(strida.argmin, _selection.find_extreme, _FIRST_WINS)
argmax = _lazy(strida.argmax, _selection.find_extreme, _FIRST_WINS)
topk = _lazy(
    strida.topk,
    _selection.select,
    f"{_READ_ONCE} `lengths` and `bitmask` need the sizes of the chunks along the axis.",
)
