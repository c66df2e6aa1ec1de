"""Operators over a whole list of tensors, such as a model's gradients."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, DType, Order, Result, Tensors


def _is_one_array(value: Any) -> bool:
    """Iterating over a table such as a DataFrame would give its labels, not its data."""
    if hasattr(value, "__dlpack__"):
        return True
    holds_objects = getattr(getattr(value, "dtype", None), "kind", None) == "O"
    return hasattr(value, "__array__") and not holds_objects


def listed(op: str, tensors: Tensors) -> Sequence[Any]:
    """torch.compile reads this too, and cannot look for an attribute of a generator."""
    if isinstance(tensors, (list, tuple)):
        return tensors
    refusal = f"{op}: tensors: expected a list of arrays, got"
    if isinstance(tensors, Mapping):
        raise TypeError(f"{refusal} a mapping; pass its values()")
    if not isinstance(tensors, Iterator) and _is_one_array(tensors):
        return [tensors]
    if isinstance(tensors, Iterable):
        return list(tensors)
    raise TypeError(f"{refusal} {type(tensors).__name__}")


def check_non_finite(
    tensors: Tensors, *, scale: Array | float | None = None, out: Array | None = None
) -> Result:
    """Gives a 0-d int32 on the tensors' device: 1 if any element is NaN or infinite, else 0.

    Args:
        tensors: Any number of arrays, of any float types and layouts.
        scale: A number or a 0-d array. Every finite element is multiplied by it in place, in the
            same pass, and an element that overflows sets the flag too.
        out: Where to write the flag.
    """
    return run(_core.check_non_finite, listed("check_non_finite", tensors), scale, out)


def global_norm(tensors: Tensors, *, out: Array | None = None) -> Result:
    """Gives the L2 norm over all elements: a 0-d float32, or float64 if any tensor is float64.

    It does not overflow when the norm itself fits.

    Args:
        tensors: Any number of arrays, of any float types and layouts.
        out: Where to write the norm.
    """
    return run(_core.global_norm, listed("global_norm", tensors), out)


def flatten(
    tensors: Tensors, *, order: Order = "C", dtype: DType = None, out: Array | None = None
) -> Result:
    """Lays the tensors end to end in one 1-d array.

    Args:
        tensors: Any number of arrays of any layouts. Without `dtype` or `out`, they must have one
            type, and there must be at least one.
        order: Walk each tensor with its last axis fastest ("C") or its first ("F"), whatever its
            order in memory.
        dtype: The result type. Float types are converted on the way.
        out: Where to write the result. Float types are converted to its type.
    """
    return run(_core.flatten, listed("flatten", tensors), order, dtype, out)


def unflatten(flat: ArrayLike, tensors: Iterable[Array] | Array, *, order: Order = "C") -> None:
    """Writes the pieces of a 1-d array back into the tensors, undoing `flatten`.

    Args:
        flat: As many elements as all the tensors hold. Float types are converted on the way.
        tensors: Writable arrays of any layouts.
        order: As for `flatten`.
    """
    run(_core.unflatten, flat, listed("unflatten", tensors), order)
