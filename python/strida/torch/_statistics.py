"""moments and quantile in PyTorch."""

import math

import torch
from torch import Tensor

from strida.torch._arguments import computable
from strida.torch._batches import whole_batch
from strida.torch._mesh import SPREAD
from strida.torch._operator import Call, Function, native_operator
from strida.torch._reductions import SUM, AlongAxes, reduced_extents
from strida.torch._slopes import masked, moments_slope, widened

# ---- moments ----


def _moments_backward(call: Call, _: Tensor, *grads: Tensor) -> list[Tensor]:
    slices = AlongAxes(call, call.x)
    slope = moments_slope(slices, *map(slices.with_kept_axes, grads))
    return [masked(slices.present, slope).to(call.x.dtype)]


MOMENTS = native_operator(
    "moments(Tensor x, Tensor? where, int[]? axis, bool keepdims, ScalarType? dtype, bool skipna,"
    " float ddof) -> (Tensor, Tensor, Tensor)",
    "moments",
    reduced_extents,
    backward=_moments_backward,
    keeps=("x", "where"),
)


# ---- quantile ----

_ROUNDINGS: dict[str, Function] = {
    "lower": torch.floor,
    "higher": torch.ceil,
    "nearest": torch.round,
}


def _quantile_backward(call: Call, grad: Tensor) -> list[Tensor]:
    """Each quantile's gradient is shared between the elements at its two ranks."""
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

    # As in PyTorch, a NaN result belongs to the last NaN.
    highest = (count - 1).clamp(min=0).double()
    ranks = torch.cat([highest[:, :0], *(highest * q for q in call.q)], 1)
    ranks = torch.where(has_nan.any(1, keepdim=True), highest, ranks)
    ranks = _ROUNDINGS[call.method](ranks) if call.method in _ROUNDINGS else ranks
    below, above = ranks.floor(), ranks.ceil()
    upper_share = (above - below) / 2 if call.method == "midpoint" else ranks - below

    grad = widened(grad).reshape(len(call.q), rows.shape[0]).T
    parts = torch.cat([1 - upper_share, upper_share], 1).to(grad.dtype) * grad.repeat(1, 2)
    positions = order.gather(1, torch.cat([below, above], 1).long())
    spread = SPREAD(
        parts, list(rows.shape), [1], [torch.where(count == 0, -1, positions)], True, "skip"
    )
    return [slices.from_rows(spread).to(call.x.dtype)]


QUANTILE = native_operator(
    "quantile(Tensor x, Tensor? where, int[]? axis, float[] q, bool is_list, str method,"
    " bool keepdims, bool skipna) -> Tensor",
    "quantile",
    lambda call: [len(call.q)] * call.is_list + reduced_extents(call),
    lambda call: {"q": call.q if call.is_list or len(call.q) != 1 else call.q[0]},
    vmap=lambda call, batch: whole_batch(call, batch).movedim(int(call.is_list), 0),
    backward=_quantile_backward,
    keeps=("x", "where"),
)
ROWS = {"moments": (MOMENTS,), "quantile": (QUANTILE,)}
