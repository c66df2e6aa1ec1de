"""moments and quantile in PyTorch."""

import math
from typing import Any

import torch
from torch import Tensor

from strida._ranks import quantile_place
from strida.torch._arguments import computable
from strida.torch._batches import whole_batch
from strida.torch._mesh import SPREAD
from strida.torch._operator import Call, native_operator
from strida.torch._reductions import SUM, AlongAxes, reduced_extents
from strida.torch._slopes import moments_slope, widened

# ---- moments ----


def _moments_backward(call: Call, _: Tensor, *grads: Tensor) -> list[Tensor]:
    slices = AlongAxes(call, call.x)
    return [moments_slope(slices, *map(slices.with_kept_axes, grads)).to(call.x.dtype)]


MOMENTS = native_operator(
    "moments(Tensor x, Tensor? where, int[]? axis, bool keepdims, ScalarType? dtype, bool skipna,"
    " float ddof) -> (Tensor, Tensor, Tensor)",
    "moments",
    reduced_extents,
    backward=_moments_backward,
    keeps=("x", "where"),
)


# ---- quantile ----


def native_q(call: Call) -> dict[str, Any]:
    return {"q": call.q if call.is_list or len(call.q) != 1 else call.q[0]}


def share_between_ranks(
    call: Call, grad: Tensor, order: Tensor, first: Any, count: Tensor, has_nan: Tensor
) -> Tensor:
    """Gives each quantile's gradient to the elements at its two ranks, and returns rows.

    `order` has each row's positions, sorted within runs that begin at `first` and have `count`.
    Those and `has_nan` are shaped [rows, runs], and `grad` is [q, rows, runs].
    """
    size = count.clamp(min=1).double()
    places = [quantile_place(call.method, q, size) for q in call.q]
    # As in PyTorch, a NaN result belongs to the last NaN.
    place = torch.where(has_nan, size - 1, torch.stack([size, *places])[1:])
    upper_share = place - place.floor()

    def in_rows(*sides: Tensor) -> Tensor:
        return torch.cat(sides).transpose(0, 1).flatten(1)

    parts = in_rows(*(side.to(grad.dtype) * grad for side in (1 - upper_share, upper_share)))
    ranks = [torch.where(count == 0, -1, first + side) for side in (place.floor(), place.ceil())]
    index = in_rows(*ranks).long()
    positions = torch.where(index < 0, -1, order.gather(1, index.clamp(min=0)))
    spread: Tensor = SPREAD(parts, list(order.shape), [1], [positions], True, "skip")
    return spread


def _quantile_backward(call: Call, grad: Tensor) -> list[Tensor]:
    slices = AlongAxes(call, call.x)
    rows = slices.as_rows(computable(call.x.detach()))
    if rows.shape[1] == 0:
        return [torch.zeros_like(call.x)]
    if slices.present is None:
        order = rows.argsort(dim=1, stable=True)
        count, has_nan = order.new_full((rows.shape[0], 1), rows.shape[1]), rows.isnan()
    else:  # The absent go last, behind any NaN.
        present = slices.as_rows(slices.present)
        order = torch.where(present, rows, math.nan).argsort(dim=1, stable=True)
        count, has_nan = SUM(present, [1], True, None), rows.isnan() & present
        if not call.skipna:
            order = order.gather(1, (~present.gather(1, order)).argsort(dim=1, stable=True))
    grad = widened(grad).reshape(len(call.q), rows.shape[0], 1)
    spread = share_between_ranks(call, grad, order, 0, count, has_nan.any(1, keepdim=True))
    return [slices.from_rows(spread).to(call.x.dtype)]


QUANTILE = native_operator(
    "quantile(Tensor x, Tensor? where, int[]? axis, float[] q, bool is_list, str method,"
    " bool keepdims, bool skipna) -> Tensor",
    "quantile",
    lambda call: [len(call.q)] * call.is_list + reduced_extents(call),
    native_q,
    vmap=lambda call, batch: whole_batch(call, batch).movedim(int(call.is_list), 0),
    backward=_quantile_backward,
    keeps=("x", "where"),
)
ROWS = {"moments": (MOMENTS,), "quantile": (QUANTILE,)}
