"""A call by the names of its native function's parameters, and how its arrays line up with x."""

import operator
from typing import Any, TypeAlias

Call: TypeAlias = dict[str, Any]

_PER_ROW: tuple[str, ...] = ("temperature", "top_k", "top_p", "min_p", "seed", "step", "uniform")
_PER_ROW += ("prompt_length", "repetition", "frequency", "presence")


def reduced_axes(call: Call, rank: int) -> tuple[int, ...]:
    """Counted from 0. There are none for an `axis` that the call is going to refuse."""
    axis = call.get("axis", -1)
    if axis is None:
        return tuple(range(rank))
    try:
        listed = axis if isinstance(axis, (list, tuple)) else [axis]
        return tuple(range(rank)[operator.index(each)] for each in listed)
    except (IndexError, TypeError):
        return ()


def axes_of(name: str, own_rank: int, call: Call, rank: int) -> list[int]:
    """The axis of x that each leading axis of an argument runs along. x has `rank` axes."""
    reduced = reduced_axes(call, rank)
    if name in ("weights", "labels") and own_rank == len(reduced) == 1:
        return list(reduced)
    if name in ("x", "y", "logits", "where", "weights", "x_ids"):
        return list(range(rank - own_rank, rank))
    if name == "lengths":
        return [axis for axis in range(rank) if axis not in reduced][:own_rank]
    if name in ("bitmask", "history", "bias_ids", "bias_values"):
        return list(range(rank - own_rank, rank - 1))
    if name == "ids" or name in _PER_ROW:
        return list(range(max(rank - 1 - own_rank, 0), rank - 1))
    return []
