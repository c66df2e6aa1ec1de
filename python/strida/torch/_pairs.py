"""comoments, cov and corr in PyTorch."""

from typing import Any

import torch
from torch import Tensor

from strida.torch._arguments import reduced_shape, to_axes
from strida.torch._batches import Batch, whole_batch, with_rank
from strida.torch._operator import Call, Operator, native_operator
from strida.torch._reductions import AlongAxes, sum_to
from strida.torch._slopes import (
    Centred,
    correlation_slope,
    covariance_slope,
    if_used,
    masked,
    moments_slope,
)


def _extents(call: Call) -> list[int]:
    shape = torch.broadcast_shapes(call.x.shape, call.y.shape)
    return reduced_shape(shape, to_axes(call.axis, len(shape)), call.keepdims)


def _vmap(call: Call, batch: Batch) -> Any:
    x, y = batch.first([call.x, call.y], batch.axes[:2])
    x, y = with_rank(x, y.ndim), with_rank(y, x.ndim)
    return whole_batch(call._replace(x=x, y=y), Batch(batch.size, batch.axes._replace(x=0, y=0)))


def _backward(call: Call, *grads: Tensor) -> list[Tensor | None]:
    """comoments has the gradients of the count, two means and two variances before that of cov."""
    dtype = torch.promote_types(grads[-1].dtype, torch.float32)
    x, y = torch.broadcast_tensors(*(t.to(dtype) if t.is_floating_point() else t for t in call[:2]))
    slices = AlongAxes(call, x, y), AlongAxes(call, y, x)
    pair = [Centred(each) for each in slices]
    *moments, grad = map(slices[0].with_kept_axes, grads)

    def by_input(side: int) -> Tensor:
        own, other = pair[side], pair[1 - side]
        slope = (
            correlation_slope(own, other, grad)
            if call.op == "corr"
            else covariance_slope(other, grad)
        )
        slope = masked(own.slices.present, slope)
        if moments:
            slope = if_used(grad, slope) + moments_slope(own.slices, *moments[1 + side :: 2])
        return sum_to(slope, call[side])

    return [by_input(side) if call.needs[side] else None for side in (0, 1)]


def _define(op: str, results: int) -> Operator:
    return native_operator(
        f"{op}(Tensor x, Tensor y, Tensor? where, int[]? axis, bool keepdims, bool skipna,"
        f" float ddof) -> ({', '.join(['Tensor'] * results)})",
        op,
        _extents,
        vmap=_vmap,
        backward=_backward,
        keeps=("x", "y", "where"),
        op=op,
    )


ROWS = {op: (_define(op, count),) for op, count in {"comoments": 6, "cov": 1, "corr": 1}.items()}
