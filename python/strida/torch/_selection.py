"""topk, topk_update and kth_value in PyTorch."""

from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from strida._types import TopK
from strida.torch._arguments import computable, invalid, on_device, to_axis, to_int64, to_tensor
from strida.torch._batches import Batch, whole_batch
from strida.torch._operator import Call, Operator, native, native_operator
from strida.torch._reductions import REDUCE, reduced_extents
from strida.torch._writes import copy, is_functionalized, is_recorded, require_destination

# ---- topk ----


def _topk_extents(call: Call) -> list[int]:
    shape, k, axis = list(call.x.shape), call.k, to_axis(call.axis, call.x.ndim)
    if free_unbacked_symbols([k, shape[axis]]):
        # The same minimum. PyTorch 2.10 fails on the plain one if it depends on the data.
        shape[axis] = k - torch.sym_max(k - shape[axis], 0)
    else:
        shape[axis] = torch.sym_min(k, shape[axis])
    return shape


def _topk_backward(call: Call, grad: Tensor, _: Tensor) -> list[Tensor]:
    indices, wide = call.result.long(), computable(grad)
    zeros = wide.new_zeros(call.x.shape)
    if call.lengths is None and call.operator is TOPK:
        return [zeros.scatter(call.axis, indices, wide).to(grad.dtype)]
    # Unfilled slots add zero to position 0, which is exact in any order.
    wide = torch.where(indices < 0, 0, wide)
    return [zeros.scatter_add(call.axis, indices.clamp(min=0), wide).to(grad.dtype)]


def _define_topk(name: str, more: str, **fixed: Any) -> Operator:
    return native_operator(
        f"{name}(Tensor x, SymInt k, int axis, bool largest, bool sorted, Tensor? lengths,"
        f" ScalarType? index_dtype{more}) -> (Tensor, Tensor)",
        "topk",
        _topk_extents,
        backward=_topk_backward,
        keeps=("result",),
        **fixed,
    )


TOPK = _define_topk("topk", "", where=None, skipna=False, bitmask=None)
_TOPK_OF_PRESENT = _define_topk("topk_of_present", ", Tensor? where, bool skipna, Tensor? bitmask")


# ---- topk_update ----


def _update_kernel(call: Call) -> None:
    native("topk_update", *call)


def _update_vmap(call: Call, batch: Batch) -> None:
    if batch.axes.values is None or batch.axes.ids is None:
        raise ValueError(
            "topk_update: values: expected values and ids that have vmap's batch, as they are "
            "written to, got one that the batch shares"
        )
    _refuse_recorded(call.values, call.x)  # which vmap's wrappers hide
    whole_batch(call, batch)


_TILE = "Tensor x, SymInt first_id, Tensor? x_ids, bool largest, Tensor? where, bool skipna"
_UPDATE = Operator(
    f"topk_update_(Tensor(a!) values, Tensor(b!) ids, {_TILE}) -> ()",
    _update_kernel,
    lambda call: None,
    _update_vmap,
)
_UPDATE_COPIES = Operator(
    f"topk_update(Tensor values, Tensor ids, {_TILE}) -> (Tensor, Tensor)",
    lambda call: native("topk_update", call.values.clone(), call.ids.clone(), *call[2:]),
    lambda call: (call.values.clone(), call.ids.clone()),
)


def _refuse_recorded(values: Tensor, x: Tensor) -> None:
    if is_recorded([values, x]):
        raise TypeError(
            "topk_update: expected tensors that autograd is not recording, as an update has no "
            "gradient, got one that requires grad; use detach() or torch.no_grad()"
        )


def _topk_update(values: Tensor, ids: Any, x: Any, *options: Any) -> TopK:
    first_id, x_ids, largest, where, skipna = options
    x = to_tensor(x, "topk_update: x")
    _refuse_recorded(values, x)
    require_destination(ids, "topk_update: ids")
    if (first := to_int64(first_id, "first_id")) < first_id:
        raise invalid("first_id", "an id beyond int64")
    x_ids = None if x_ids is None else on_device(x_ids, x.device, "topk_update: x_ids", "to_ids")
    where = None if where is None else on_device(where, x.device, "topk_update: where", "to_mask")
    arguments = values, ids, x, first, x_ids, bool(largest), where, bool(skipna)
    if is_functionalized():
        return TopK(*map(copy, (values, ids), _UPDATE_COPIES(*arguments)))
    _UPDATE(*arguments)
    return TopK(values, ids)


# ---- kth_value ----


def _kth_value_backward(call: Call, grad: Tensor) -> list[Tensor]:
    """It goes to the worst of the best k, and of equals to the last. A NaN is above all else."""
    x, axis, largest = call.x.detach(), call.axis, call.largest
    values, indices = TOPK(x, call.k, axis, largest, False, None, None)
    options = "argmin" if largest else "argmax", [axis], True, None, largest, 0.0
    from_end = REDUCE(computable(values).flip(axis), None, None, *options).clamp(min=0)
    position = indices.gather(axis, -from_end + (indices.shape[axis] - 1))
    wide = computable(grad).reshape(position.shape)
    return [wide.new_zeros(x.shape).scatter(axis, position, wide).to(grad.dtype)]


KTH_VALUE = native_operator(
    "kth_value(Tensor x, SymInt k, int axis, bool largest, bool keepdims) -> Tensor",
    "kth_value",
    reduced_extents,
    backward=_kth_value_backward,
    keeps=("x",),
)
ROWS = {"topk": (TOPK, _TOPK_OF_PRESENT), "kth_value": (KTH_VALUE,)}
CALLS = {"topk_update": _topk_update}
