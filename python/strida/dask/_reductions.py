"""Builds the reductions whose results are values."""

import functools
import operator
from typing import Any

import numpy as np

import strida
from strida.dask import _folds
from strida.dask._call import Call, Lazy
from strida.dask._groups import Grouped
from strida.dask._moments import Moments, WeightedMoments
from strida.dask._tree import Folded

_FOLDS: dict[str, type[_folds.Reduction]] = {
    **dict.fromkeys(("sum_squares", "count", "logsumexp"), _folds.Repeated),
    **dict.fromkeys(("min", "max", "abs_max"), _folds.Extreme),
    **dict.fromkeys(("var", "std", "moments", "comoments", "cov", "corr"), Moments),
    "sum": _folds.Sum,
    "mean": _folds.Mean,
    "prod": _folds.Product,
}


def _add_weights(call: Call) -> None:
    weights = call.pop("weights")
    if weights is None:
        return
    if weights.ndim == 1 and call.options["axis"] is not None and len(call.axes) == 1:
        call.add_vector("weights", weights)
    else:
        call.add("weights", weights)


def _fold(call: Call, op: str, dtype: np.dtype[Any]) -> Any:
    kind = _folds.Repeated if op == "prod" and dtype.kind in "iu" else _FOLDS[op]
    kind = WeightedMoments if kind is Moments and "weights" in call.arrays else kind
    skipna, ddof = call.options.get("skipna"), call.options.get("ddof", 0)
    return kind(op, call.axes, dtype, bool(skipna), float(ddof))


def reduce(call: Call) -> Lazy:
    _add_weights(call)
    fold = _fold(call, call.op, call.trial().dtype)
    return Folded(call, fold).result(fold.finish, fold.dtype)


def reduce_to_tuple(call: Call) -> Any:
    """Of a function that gives a named tuple."""
    samples = call.trial()
    fold = _fold(call, call.op, samples[-1].dtype)
    folded = Folded(call, fold)
    return samples._make(
        folded.result(functools.partial(fold.finish, name=name), sample.dtype)
        for name, sample in samples._asdict().items()
    )


def reduce_groups(call: Call) -> Lazy:
    labels = call.pop("labels")
    if labels.ndim != 1:
        raise ValueError(f"group_reduce: labels: expected a vector, got {labels.ndim} axes")
    if labels.size == 0:  # An empty list becomes floats.
        labels = labels.astype(np.int64)
    _add_weights(call)
    one = {name: np.zeros((1,) * call.rank, array.dtype) for name, array in call.arrays.items()}
    empty, size = call.trial(**one, labels=[-1], size=1), call.options["size"]
    call.add_vector("labels", labels)
    if isinstance(labels, np.ndarray):
        met = np.ma.compressed(labels)
        totals = strida.group_reduce(met, met, size, "count")
        call.add_vector("totals", totals, is_whole=True)
    else:  # This checks their type, and the size.
        strida.group_reduce([], np.zeros(0, labels.dtype), size, "count")
    fold = Grouped(_fold(call, call.options["op"], empty.dtype), operator.index(size), empty)
    return Folded(call, fold).result(fold.finish, empty.dtype, fold.size)
