"""The reductions in PyTorch. All can be called as `reduce`, and ten have plain operators too."""

from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from strida.torch._arguments import reduced_shape, to_axes
from strida.torch._batches import Batch, batch_first
from strida.torch._operator import Call, Operator, listed, native_operator
from strida.torch._slopes import (
    SLOPES,
    Slices,
    masked,
    presence,
    read_by_slope,
    slope_by_weights,
    widened,
)

_POSITIONS = ("argmin", "argmax")
_REDUCTIONS = (*SLOPES, *_POSITIONS, "count")
_TYPED = ("sum", "mean", "sum_squares", "prod", "logsumexp")  # Their plain operators take a dtype.


# ---- Gradients ----


class AlongAxes(Slices):
    def __init__(self, call: Call, x: Tensor, *others: Tensor) -> None:
        present = presence(call.where, call.skipna, x, *others)
        super().__init__(call, x, to_axes(call.axis, len(x.shape)), present)

    def fold(
        self, op: str, tensor: Tensor, where: Any, weights: Any = None, dtype: Any = None
    ) -> Tensor:
        # With skipna, a slice may be empty.
        options = op == "abs_max", self.call.ddof if op == "std" else 0.0
        result: Tensor = REDUCE(tensor, weights, where, op, self.axes, True, dtype, *options)
        return result

    def spread(self, per_slice: Tensor) -> Tensor:
        return per_slice

    def with_kept_axes(self, grad: Tensor) -> Tensor:
        """A result's gradient, in the type that the slopes work in."""
        return working(grad, self.x).reshape(reduced_shape(self.x.shape, self.axes, True))


def working(grad: Tensor, x: Tensor) -> Tensor:
    grad = widened(grad)
    return grad.to(torch.promote_types(grad.dtype, x.dtype)) if x.dtype.itemsize > 4 else grad


def sum_to(tensor: Tensor, like: Tensor) -> Tensor:
    """Undoes the broadcasting of `like`, and gives its type."""
    padded = [*[1] * tensor.ndim, *like.shape][len(like.shape) :]
    # An extent that depends on the data, as a mask's does, cannot be compared while tracing.
    axes = [
        axis
        for axis, extent in enumerate(padded)
        if statically_known_true(extent == 1) and not statically_known_true(tensor.shape[axis] == 1)
    ]
    tensor = SUM(tensor, axes, False, None) if axes else tensor
    tensor = tensor if like.dtype.is_complex else tensor.real
    return tensor.reshape(like.shape).to(like.device, like.dtype)


def by_x_and_weights(slices: Slices, grad: Tensor) -> list[Tensor | None]:
    call, x, found = slices.call, slices.x, list[Tensor | None]([None])
    if call.needs[0]:
        found[0] = masked(slices.present, SLOPES[call.op](slices, grad)).to(x.dtype).expand(x.shape)
    if call.weights is not None and call.needs[1]:
        each = masked(slices.present, slope_by_weights(slices, grad))
        found.append(sum_to(each, call.weights))
    return found


def _backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    slices = AlongAxes(call, call.x)
    return by_x_and_weights(slices, slices.with_kept_axes(grad))


# ---- The operators ----


def adapt_weights(call: Call) -> dict[str, Any]:
    """An operator's weights broadcast from the right, as stored programs expect. So the library
    gets them in a rank that it does not take for a vector along the axis."""
    if call.weights is None or call.weights.ndim != 1 or call.axis is None:
        return {}
    if len(listed(call.axis)) != 1:
        return {}
    return {"weights": call.weights[None] if call.x.ndim > 1 else call.weights.squeeze(0)}


def _adapt(call: Call) -> dict[str, Any]:
    if call.op not in _REDUCTIONS:
        raise ValueError(f"reduce: op: expected the name of a reduction, got {call.op!r}")
    if call.op in _POSITIONS and isinstance(call.axis, list) and len(call.axis) == 1:
        return {"axis": call.axis[0]}
    return adapt_weights(call)


def reduced_extents(call: Call) -> list[int]:
    return reduced_shape(call.x.shape, to_axes(call.axis, call.x.ndim), call.keepdims)


def _vmap(call: Call, batch: Batch) -> Any:
    whole = batch_first(call, batch)
    if call.op not in _POSITIONS or call.axis is not None:
        return whole.run()
    x, where = whole.x, whole.where
    where = None if where is None else where.expand(x.shape).unsqueeze(-1).flatten(1)
    found = REDUCE(
        x.unsqueeze(-1).flatten(1), None, where, call.op, [1], False, None, call.skipna, 0.0
    )
    return found.view(batch.size, *[1] * (x.ndim - 1 if call.keepdims else 0))


def _define(schema: str, **fixed: Any) -> Operator:
    rules = {"vmap": _vmap, "backward": _backward, "keeps": read_by_slope}
    return native_operator(schema, None, reduced_extents, _adapt, **rules, **fixed)


def _define_plain(op: str) -> Operator:
    axis, dtype = "int?" if op in _POSITIONS else "int[]?", ", ScalarType? dtype" * (op in _TYPED)
    schema = f"{op}(Tensor x, {axis} axis, bool keepdims{dtype}) -> Tensor"
    absent = {} if dtype else {"dtype": None}
    return _define(schema, op=op, weights=None, where=None, skipna=False, ddof=0.0, **absent)


REDUCE = _define(
    "reduce(Tensor x, Tensor? weights, Tensor? where, str op, int[]? axis, bool keepdims,"
    " ScalarType? dtype, bool skipna, float ddof) -> Tensor"
)
PLAIN = {op: _define_plain(op) for op in (*_TYPED, "min", "max", "abs_max", *_POSITIONS)}
SUM = PLAIN["sum"]
ROWS = {op: (PLAIN[op], REDUCE) if op in PLAIN else (REDUCE,) for op in _REDUCTIONS}
