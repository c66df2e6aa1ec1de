"""group_reduce and group_quantile in PyTorch."""

from typing import Any

import torch
from torch import Tensor

from strida.torch._arguments import computable, to_axis
from strida.torch._batches import Batch, batch_first, each_item
from strida.torch._mesh import TAKE
from strida.torch._operator import Call, Operator, may_hold, native_operator
from strida.torch._reductions import AlongAxes, adapt_weights, by_x_and_weights, working
from strida.torch._slopes import Slices, presence, read_by_slope, widened
from strida.torch._statistics import native_q, share_between_ranks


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


# ---- group_quantile ----


def _quantile_backward(call: Call, grad: Tensor) -> list[Tensor]:
    """Each row is sorted by value, and then by group. The absent make one more group."""
    slices = AlongAxes(call, call.x)
    (axis,), present = slices.axes, slices.present
    rows = slices.as_rows(computable(call.x.detach()))
    if rows.shape[1] == 0:
        return [torch.zeros_like(call.x)]
    labels = call.labels.long().expand(rows.shape)
    is_kept = labels >= 0 if present is None else (labels >= 0) & slices.as_rows(present)
    order = rows.argsort(dim=1, stable=True)
    groups, places = (
        torch.where(is_kept, labels, call.size).gather(1, order).sort(dim=1, stable=True)
    )
    order = order.gather(1, places)
    count = groups.new_zeros(rows.shape[0], call.size + 1).scatter_add(
        1, groups, torch.ones_like(groups)
    )
    count, end = count[:, :-1], count.cumsum(1)[:, :-1]
    has_nan = rows.gather(1, order.gather(1, (end - 1).clamp(min=0))).isnan()
    grad = widened(grad).movedim(axis - call.x.ndim, -1).reshape(len(call.q), *has_nan.shape)
    spread = share_between_ranks(call, grad, order, end - count, count, has_nan)
    return [slices.from_rows(spread).to(call.x.dtype)]


def _quantile_vmap(call: Call, batch: Batch) -> Any:
    is_stacked = batch.axes.labels is not None and batch.size > 0
    return _vmap(call, batch).movedim(int(call.is_list and not is_stacked), 0)


_QUANTILE = native_operator(
    "group_quantile(Tensor x, Tensor? where, Tensor labels, SymInt size, int axis, float[] q,"
    " bool is_list, str method, bool skipna) -> Tensor",
    "group_quantile",
    lambda call: [len(call.q)] * call.is_list + _extents(call),
    native_q,
    vmap=_quantile_vmap,
    backward=_quantile_backward,
    keeps=("x", "where", "labels"),
)
ROWS = {"group_reduce": (_PLAIN, _OF_PRESENT), "group_quantile": (_QUANTILE,)}
