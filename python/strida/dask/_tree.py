"""Runs a fold over the chunks of a call, and joins the partial results in Dask's tree."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import dask.array as da
import numpy as np

from strida.dask._call import Array, Call, Lazy, meta


class Fold(Protocol):
    """A reduction in pieces. Its state is any Python object, and is never changed once made."""

    @property
    def part(self) -> Callable[..., Any]:
        """Gives the state of one chunk, which may be empty, from the call's blocks by name."""

    def join(self, states: list[Any], axis: int) -> Any:
        """The state of pieces that follow each other along an axis."""


def _unchanged(state: Any, axis: Any, keepdims: bool) -> Any:
    return state


def _join(
    fold: Fold, nested: Any, axis: tuple[int, ...], keepdims: bool, computing_meta: bool = False
) -> Any:
    """Dask nests the states in a list for each reduced axis."""
    if computing_meta or not axis:
        return nested
    states = [_join(fold, inner, axis[1:], keepdims) for inner in nested]
    with np.errstate(all="ignore"):
        return fold.join(states, axis[0]) if len(states) > 1 else states[0]


def _finish(finish: Callable[[Any], Array], dropped: tuple[int, ...], state: Any) -> Array:
    for _ in dropped:  # Dask nests the state in a list for each.
        (state,) = state
    with np.errstate(all="ignore"):
        return np.asarray(finish(state)).squeeze(dropped)


class Folded:
    """The final states of a fold, from which any number of results are made."""

    def __init__(self, call: Call, fold: Fold) -> None:
        self._axes = call.axes
        self._dropped = () if call.options.get("keepdims", True) else call.axes
        self._states = da.reduction(
            call.blockwise(fold.part, range(call.rank), meta=meta(call.rank, float)),
            _unchanged,
            functools.partial(_join, fold),
            axis=call.axes,
            keepdims=True,
            dtype=float,
            name=f"strida-{call.op}",
            concatenate=False,
            meta=meta(call.rank, float),
        )

    def result(self, finish: Callable[[Any], Array], dtype: Any, extent: Any = 1) -> Lazy:
        """`finish` gives an array with that extent on the reduced axes."""
        every = tuple(range(self._states.ndim))
        kept = tuple(axis for axis in every if axis not in self._dropped)
        result: Lazy = da.blockwise(
            functools.partial(_finish, finish, self._dropped),
            kept,
            self._states,
            every,
            align_arrays=False,
            adjust_chunks=dict.fromkeys(self._axes, (extent,)),
            token="strida-finish",
            meta=meta(len(kept), dtype),
        )
        return result
