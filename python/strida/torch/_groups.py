"""group_reduce in PyTorch. The library knows which operations it has."""

from typing import Any

from torch import Tensor

from strida.torch._arguments import to_axis
from strida.torch._batches import Batch, batch_first, each_item
from strida.torch._mesh import TAKE
from strida.torch._operator import Call, Operator, may_hold, native_operator
from strida.torch._reductions import adapt_weights, by_x_and_weights, working
from strida.torch._slopes import Slices, presence, read_by_slope


class _Groups(Slices):
    def __init__(self, call: Call) -> None:
        rank, axis = len(call.x.shape), to_axis(call.axis, len(call.x.shape))
        present = presence(call.where, call.skipna, call.x)
        self._has_group = (call.labels.long() >= 0)[(slice(None), *[None] * (rank - 1 - axis))]
        if may_hold(~self._has_group):
            present = self._has_group if present is None else present & self._has_group
        super().__init__(call, call.x, [axis], present)

    def fold(
        self, op: str, tensor: Tensor, where: Any, weights: Any = None, dtype: Any = None
    ) -> Tensor:
        call, ddof = self.call, self.call.ddof if op == "std" else 0.0
        tensor, op = (tensor.abs(), "max") if op == "abs_max" else (tensor, op)
        options = call.size, op, self.axes[0], dtype, False, ddof
        result: Tensor = _OF_PRESENT(tensor, weights, where, call.labels, *options)
        return result

    def spread(self, per_slice: Tensor) -> Tensor:
        each: Tensor = TAKE(per_slice, self.axes, [self.call.labels], False, "skip", 0)
        return each

    def count(self) -> Any:
        if self.present is not None:
            return super().count()
        return self.fold("sum", self._has_group[(None,) * self.axes[0]], None)


def _backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    return by_x_and_weights(_Groups(call), working(grad, call.x))


def _extents(call: Call) -> list[int]:
    axis = to_axis(call.axis, call.x.ndim)
    return [call.size if a == axis else n for a, n in enumerate(call.x.shape)]


def _vmap(call: Call, batch: Batch) -> Any:
    if batch.axes.labels is None:
        return batch_first(call, batch).run(labels=call.labels)
    if batch.size > 0:
        return each_item(call, batch)
    whole = batch_first(call, batch)
    return whole.run(labels=whole.labels.new_full(whole.labels.shape[1:], -1, dtype=int))


def _define(schema: str, **fixed: Any) -> Operator:
    rules = {"vmap": _vmap, "backward": _backward, "keeps": read_by_slope}
    return native_operator(schema, "group_reduce", _extents, adapt_weights, **rules, **fixed)


_GROUPS = "Tensor labels, SymInt size, str op, int axis, ScalarType? dtype, bool skipna"
_PLAIN = _define(f"group_reduce(Tensor x, {_GROUPS}) -> Tensor", weights=None, where=None, ddof=0.0)
_OF_PRESENT = _define(
    "group_reduce_of_present(Tensor x, Tensor? weights, Tensor? where,"
    f" {_GROUPS}, float ddof) -> Tensor"
)
ROWS = {"group_reduce": (_PLAIN, _OF_PRESENT)}
