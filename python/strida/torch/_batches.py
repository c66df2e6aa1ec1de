"""What the vmap rules share. A rule makes one call for the whole batch, which it puts first."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from strida.torch._arguments import to_axes, to_axis

# The arguments that broadcast to the first one, from the right.
_BROADCAST = ("where", "weights", "x_ids")


class Batch(NamedTuple):
    """`axes` has the call's fields: the batch's axis in each tensor, or None if it is shared."""

    size: int
    axes: Any

    def first(self, tensor: Any, axis: Any) -> Any:
        """Of a tensor or a list of them. One that is shared is repeated without a copy."""
        if isinstance(tensor, list):
            return [self.first(*item) for item in zip(tensor, axis, strict=True)]
        return tensor.expand(self.size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """Adds axes behind the batch, so that the others broadcast from the right."""
    return tensor[(slice(None), *[None] * (rank - tensor.ndim))]


def batch_first(call: Any, batch: Batch) -> Any:
    """The call that serves the whole batch. An argument's name says what becomes of it."""
    first = batch.first(call[0], batch.axes[0])

    def moved(name: str, value: Any, axis: int | None) -> Any:
        if name == "axis" and isinstance(value, int):
            return to_axis(value, first.ndim - 1) + 1
        if name == "axis":
            return [a + 1 for a in to_axes(value, first.ndim - 1)]
        is_setting = name.endswith("_tensor")  # It has an entry for each row, or one for all.
        if not isinstance(value, Tensor):
            return value
        if axis is None and (name in _BROADCAST or (is_setting and value.ndim == 0)):
            return value
        tensor = batch.first(value, axis)
        if is_setting and tensor.ndim == 1:
            return with_rank(tensor.to(first.device), first.ndim - 1).expand(first.shape[:-1])
        return with_rank(tensor, first.ndim) if name in _BROADCAST else tensor

    return call._make([first, *map(moved, call._fields[1:], call[1:], batch.axes[1:])])


def whole_batch(call: Any, batch: Batch) -> Any:
    return batch_first(call, batch).run()


def each_item(call: Any, batch: Batch) -> Any:
    """For a batch that is not empty, and that no one call can serve."""
    pairs = [*zip(call, batch.axes, strict=True)]
    results = [
        call.operator(
            *(value.select(axis, n) if type(axis) is int else value for value, axis in pairs)
        )
        for n in range(batch.size)
    ]
    if isinstance(results[0], Tensor):
        return torch.stack(results)
    return tuple(torch.stack(column) for column in zip(*results, strict=True))
