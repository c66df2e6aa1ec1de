"""Builds the reductions whose results are values."""

import functools
from typing import Any

import numpy as np

from strida.dask import _folds
from strida.dask._call import Array, Call, Lazy
from strida.dask._groups import Grouped
from strida.dask._moments import Moments, WeightedMoments
from strida.dask._spans import Groups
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
    _add_weights(call)
    groups = Groups(call)
    reduction = _fold(call, call.options["op"], groups.empty.dtype)
    # That fold keeps a digit more, since it never measures from an element of weight 0.
    if groups.are_cheap_to_join and not isinstance(reduction, WeightedMoments):
        return groups.map_whole()

    def fold_span(span: Call, totals: Array | None, size: int) -> Lazy:
        if totals is not None:
            span.add_vector("totals", totals, is_whole=True)
        fold = Grouped(reduction, size, groups.empty)
        return Folded(span, fold).result(fold.finish, reduction.dtype, size)

    return groups.map_spans(fold_span)
