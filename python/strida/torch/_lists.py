"""The operators over lists of tensors, in PyTorch."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from strida.torch._arguments import invalid, to_dtype, to_number, to_tensor
from strida.torch._batches import Batch
from strida.torch._operator import (
    Call,
    Function,
    Operator,
    is_plain,
    is_traced,
    may_hold,
    native,
    native_operator,
    note_overwritten,
    result_types,
)
from strida.torch._reductions import PLAIN
from strida.torch._slopes import logarithm
from strida.torch._writes import (
    copy,
    deliver,
    is_functionalized,
    is_recorded,
    needs_history,
    require_destination,
    require_history,
    require_out,
)


def _require_order(order: Any) -> None:
    if not isinstance(order, str) or order not in ("C", "F", "c", "f"):
        raise invalid("order", order)


def _to_tensors(op: str, tensors: Sequence[Any], beside: Any, dtype: Any = None) -> list[Tensor]:
    """An operator finds its kernel by its tensors, so an empty list gets an empty one."""
    if not tensors:
        return [beside.new_empty(0, dtype=dtype)]
    return [
        tensor if isinstance(tensor, Tensor) else to_tensor(tensor, f"{op}: tensors[{item}]")
        for item, tensor in enumerate(tensors)
    ]


def _reverse_axes(tensor: Tensor, first: int = 0) -> Tensor:
    return tensor.permute([*range(first), *reversed(range(first, tensor.ndim))])


# ---- check_non_finite ----


def _check_vmap(call: Call, batch: Batch) -> Any:
    (dtype,) = result_types(lambda: CHECK.kernel(call))
    rows = [t.unsqueeze(-1).flatten(1) for t in batch.first(call.tensors, batch.axes.tensors)]
    return (~torch.stack([row.isfinite().all(1) for row in rows]).all(0)).to(dtype)


def _scale_copies(call: Call) -> tuple[Tensor, list[Tensor]]:
    copies = [tensor.clone() for tensor in call.tensors]
    return CHECK_AND_SCALE(copies, call.scale), copies


CHECK = native_operator(
    "check_non_finite(Tensor[] tensors) -> Tensor",
    "check_non_finite",
    lambda call: (),
    vmap=_check_vmap,
)
CHECK_AND_SCALE = native_operator(
    "check_non_finite_(Tensor(a!)[] tensors, Tensor scale) -> Tensor",
    "check_non_finite",
    lambda call: (),
    vmap=None,
)
_SCALE_COPIES = Operator(
    "check_non_finite_of_scaled(Tensor[] tensors, Tensor scale) -> (Tensor, Tensor[])",
    _scale_copies,
    _scale_copies,
    vmap=None,
)


def _check_non_finite(tensors: Sequence[Any], scale: Any, out: Any) -> Any:
    op = "check_non_finite"
    if scale is None:
        return deliver(op, CHECK(_to_tensors(op, tensors, out, torch.float)), out)
    if hasattr(scale, "__dlpack__"):
        scale = to_tensor(scale, f"{op}: scale")
    else:
        number = to_number(scale, torch.float64, "scale")
        if isinstance(number, complex):
            raise invalid("scale", number)
        scale = torch.scalar_tensor(number, dtype=torch.float64, device="cpu")
    if is_recorded([tensor for tensor in (*tensors, scale) if isinstance(tensor, Tensor)]):
        raise TypeError(
            f"{op}: expected tensors that autograd is not recording, as scaling has no gradient, "
            "got one that requires grad; use detach() or torch.no_grad()"
        )
    for item, tensor in enumerate(tensors):
        require_destination(tensor, f"{op}: tensors[{item}]")
    scaled = _to_tensors(op, tensors, out, torch.float)
    if out is not None:
        require_out(out, scaled[0].new_empty((), dtype=torch.int32), f"{op}: out")
    if not is_functionalized():
        return deliver(op, CHECK_AND_SCALE(scaled, scale), out)
    flag, copies = _SCALE_COPIES(scaled, scale)
    for tensor, result in zip(scaled, copies, strict=True):
        copy(tensor, result)
    return deliver(op, flag, out)


# ---- global_norm ----


def _sums_of_squares(batches: list[Tensor]) -> Tensor:
    """One for each item. The tensors' sums are added in pairs, as the kernel adds them."""
    sums: list[Tensor] = [
        PLAIN["sum_squares"](t, [*range(1, t.ndim)], False, torch.float64) for t in batches
    ]
    while len(sums) > 1:
        pairs = itertools.zip_longest(sums[::2], sums[1::2])
        sums = [first if second is None else first + second for first, second in pairs]
    return sums[0]


def _error_of_root(root: Tensor, square: Tensor) -> Tensor:
    """What to add to PyTorch's float64 root, which can be off by one bit, to get the kernel's."""
    spread = root * (2.0**27 + 1)  # Splits the root into two halves, whose products are exact.
    high = spread - (spread - root)
    low = root - high
    remainder = square - high * high - 2 * high * low - low * low
    return (remainder / (2 * root)).nan_to_num(0, 0, 0)


def _norm_vmap(call: Call, batch: Batch) -> Any:
    (dtype,) = result_types(lambda: NORM.kernel(call))
    batches = batch.first(call.tensors, batch.axes.tensors)
    total, scale = _sums_of_squares(batches), None
    if dtype == torch.float64:  # Squares may overflow or vanish. The factors are the kernel's.
        scale = torch.ones_like(total).masked_fill(total < 2.0**-800, 2.0**600)
        scale = scale.masked_fill(total.isinf(), 2.0**-600)
        total = _sums_of_squares([t * scale.view(-1, *[1] * (t.ndim - 1)) for t in batches])
    is_zero = total == 0  # where the root has no gradient
    norm = total.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)
    if scale is None:
        return norm.to(dtype)
    return (norm + _error_of_root(norm.detach(), total.detach())) / scale


def _norm_backward(call: Call, grad: Tensor) -> list[Tensor]:
    norm, limits = call.result, torch.finfo(call.result.dtype)
    tensors = (tensor.to(norm.dtype) for tensor in call.tensors)
    is_huge, is_tiny = norm.isinf(), norm < limits.tiny
    if may_hold(
        is_huge | is_tiny
    ):  # The norm has lost digits, but any multiple has the same slope.
        scale = torch.ones_like(norm).masked_fill(is_huge, 2.0**-64).masked_fill(is_tiny, 2.0**64)
        scaled = [tensor * scale for tensor in tensors]
        norm, tensors = NORM(scaled), (tensor for tensor in scaled)
    # Dividing first keeps every step below the result. Where the norm and the gradient are both
    # large, a power of two comes out of both, so that the quotient does not vanish.
    unit = torch.minimum(logarithm(norm), logarithm(grad)).clamp(min=1).sub(1).floor().exp2()
    divisor, factor = torch.where(norm == 0, 1, norm / unit), grad / unit
    return [
        (t / divisor * factor).to(own.dtype) for t, own in zip(tensors, call.tensors, strict=True)
    ]


NORM: Operator = native_operator(
    "global_norm(Tensor[] tensors) -> Tensor",
    "global_norm",
    lambda call: (),
    vmap=_norm_vmap,
    backward=_norm_backward,
    keeps=("tensors", "result"),
)


def _global_norm(tensors: Sequence[Any], out: Any) -> Any:
    return deliver("global_norm", NORM(_to_tensors("global_norm", tensors, out, torch.float)), out)


# ---- flatten and unflatten ----


def _split_flat(flat: Tensor, shapes: Sequence[Sequence[int]], order: str) -> list[Tensor]:
    """The pieces of a flat tensor, as views of the given shapes."""
    pieces = zip(flat.split_with_sizes([math.prod(s) for s in shapes]), shapes, strict=True)
    if order in "Cc":
        return [piece.view(shape) for piece, shape in pieces]
    return [_reverse_axes(piece.view(shape[::-1])) for piece, shape in pieces]


def _flatten_vmap(call: Call, batch: Batch) -> Any:
    batches = batch.first(call.tensors, batch.axes.tensors)
    rows = [
        (t if call.order in "Cc" else _reverse_axes(t, 1)).unsqueeze(-1).flatten(1) for t in batches
    ]
    if any(row.dtype != (call.dtype or rows[0].dtype) for row in rows):  # to convert, or to refuse
        rows = _split_flat(FLATTEN(rows, "C", call.dtype), [row.shape for row in rows], "C")
    return torch.cat(rows, 1)


FLATTEN: Operator = native_operator(
    "flatten(Tensor[] tensors, str order, ScalarType? dtype) -> Tensor",
    "flatten",
    lambda call: [sum(tensor.numel() for tensor in call.tensors)],
    vmap=_flatten_vmap,
    # Autograd itself converts each gradient to its tensor's type.
    backward=lambda call, grad: _split_flat(grad, [t.shape for t in call.tensors], call.order),
)
UNFLATTEN = Operator(
    "unflatten_(Tensor flat, Tensor(a!)[] tensors, str order) -> ()",
    lambda call: native("unflatten", *call),
    lambda call: None,
    vmap=None,
)


def _flatten(tensors: Sequence[Any], order: Any, dtype: Any, out: Any) -> Any:
    _require_order(order)
    dtype = to_dtype(dtype)
    if dtype is None and isinstance(out, Tensor):
        dtype = out.dtype
    return deliver("flatten", FLATTEN(_to_tensors("flatten", tensors, out), order, dtype), out)


def _unflatten(flat: Any, tensors: Sequence[Any], order: Any) -> None:
    _require_order(order)
    names = [f"unflatten: tensors[{item}]" for item in range(len(tensors))]
    for tensor, where in zip(tensors, names, strict=True):
        require_destination(tensor, where)
    flat = to_tensor(flat, "unflatten: flat")
    if not tensors and is_functionalized() and flat.shape == (0,):
        return
    if not tensors or not needs_history([flat, *tensors]):
        UNFLATTEN(flat.detach(), _to_tensors("unflatten", tensors, flat), order)
        return
    for tensor, where in zip(tensors, names, strict=True):
        require_history(tensor, where)
    if flat.shape != (sum(tensor.numel() for tensor in tensors),):
        raise invalid("flat", f"the shape {tuple(flat.shape)}")
    is_direct = not is_traced() and all(map(is_plain, (flat, *tensors)))
    if not is_direct or flat.untyped_storage() in [t.untyped_storage() for t in tensors]:
        flat = flat.clone()
    pieces = _split_flat(flat, [tensor.shape for tensor in tensors], order)
    if is_direct:
        with torch.no_grad():
            native("unflatten", flat, tensors, order)
        for tensor, piece in zip(tensors, pieces, strict=True):
            note_overwritten(tensor, lambda grad: grad, piece)
        return
    for item, tensor in enumerate(tensors):
        if tensor.dtype != flat.dtype:  # strida's conversion rounds once
            if not (tensor.is_floating_point() and flat.is_floating_point()):
                raise invalid("tensors", f"the type {tensor.dtype}")
            pieces[item] = FLATTEN([pieces[item]], "C", tensor.dtype).view(tensor.shape)
        require_out(tensor, pieces[item], names[item])
    for tensor, piece in zip(tensors, pieces, strict=True):
        copy(tensor, piece)


def _first_or_out(arguments: tuple[Any, ...]) -> Any:
    return arguments[0][0] if arguments[0] else arguments[-1]


CALLS: dict[str, Function] = {
    "check_non_finite": _check_non_finite,
    "global_norm": _global_norm,
    "flatten": _flatten,
    "unflatten": _unflatten,
}
# Each takes a call's arguments, and gives the array that decides whose call it is.
LEADERS: dict[str, Function] = {
    **dict.fromkeys(CALLS, _first_or_out),
    "unflatten": lambda arguments: _first_or_out((arguments[1], arguments[0])),
}
