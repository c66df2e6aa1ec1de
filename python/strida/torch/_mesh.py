"""mesh_take, mesh_set and mesh_add in PyTorch."""

from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from strida.torch._arguments import to_axis, to_number
from strida.torch._batches import Batch, with_rank
from strida.torch._mesh_arguments import Mesh, to_mesh, to_values
from strida.torch._operator import Call, Function, Operator, in_transform, native
from strida.torch._reductions import sum_to
from strida.torch._writes import copy, deliver, needs_history, require_destination, require_history

CALLS: dict[str, Function] = {}

# torch.compile cannot functionalize a write that has an argument named "mode".
_MESH = "int[] axes, Tensor[] vectors, bool batched, str index_mode"


def _index(op: str, call: Call) -> dict[int, Tensor]:
    index = dict(zip(call.axes, call.vectors, strict=True))
    if len(index) < len(call.axes):
        raise ValueError(f"{op}: index: expected distinct axes, got {call.axes}")
    return index


def _mesh(call: Call) -> Mesh:
    return call.axes, call.vectors, call.batched, call.index_mode


def _in_one_call(
    call: Call, batch: Batch, rank: int, tensors: dict[str, Tensor], **more: Any
) -> Any:
    """vmap's batch becomes the batch axis of a mesh call, or is merged with the one it has.

    The tensors have vmap's batch first, and `rank` is that of an item.
    """

    def merged(tensor: Tensor) -> Tensor:
        return tensor.flatten(0, 1) if call.batched else tensor

    result = call.run(
        axes=[to_axis(axis, rank) + (not call.batched) for axis in call.axes],
        vectors=[merged(vector) for vector in batch.first(call.vectors, batch.axes.vectors)],
        batched=True,
        **{name: merged(tensor) for name, tensor in tensors.items()},
        **more,
    )
    return result.unflatten(0, next(iter(tensors.values())).shape[:2]) if call.batched else result


# ---- mesh_take ----


def _take_shape(call: Call) -> Any:
    shape = list(call.x.shape)
    for axis, vector in zip(call.axes, call.vectors, strict=True):
        shape[to_axis(axis, call.x.ndim)] = vector.shape[-1]
    return call.x.new_empty(shape)


def _take_from_shared_table(call: Call, batch: Batch) -> Any:
    """Lays the items' vectors end to end, so that x gets one gradient and not one for each item.

    That serves the longest axis whose vector varies. Any others are then taken from the result.
    """
    x, axes, vectors, places = call.x, call.axes, call.vectors, batch.axes.vectors
    varying = [i for i, place in enumerate(places) if place is not None]
    first = max(varying, key=lambda i: x.shape[axes[i]])
    rest = [i for i in varying if i != first]
    axis, rows = to_axis(axes[first], x.ndim), vectors[first].movedim(places[first], -2)
    shared = [i for i in range(len(axes)) if i not in varying]
    joined = [rows.flatten(-2), *(vectors[i] for i in shared)]
    taken = call.run(axes=[axis, *(axes[i] for i in shared)], vectors=joined)
    taken = taken.unflatten(axis, rows.shape[-2:])
    if not rest:
        return taken.movedim(axis, 0).contiguous()
    places, axes, vectors = ([column[i] for i in rest] for column in (places, axes, vectors))
    batch = Batch(batch.size, batch.axes._replace(x=axis, vectors=places))
    return _take_vmap(call._replace(x=taken, axes=axes, vectors=vectors), batch)


def _take_vmap(call: Call, batch: Batch) -> Any:
    if batch.axes.x is None and call.x.requires_grad and is_grad_enabled():
        return _take_from_shared_table(call, batch)
    x = batch.first(call.x, batch.axes.x)
    return _in_one_call(call, batch, x.ndim - 1, {"x": x})


TAKE = Operator(
    f"mesh_take(Tensor x, {_MESH}, Scalar fill) -> Tensor",
    lambda c: native(
        "mesh_take", c.x, _index("mesh_take", c), c.batched, c.index_mode, c.fill, None
    ),
    _take_shape,
    _take_vmap,
    backward=lambda call, grad: [SPREAD(grad, list(call.x.shape), *_mesh(call))],
    keeps=("vectors",),
)


def _take(x: Tensor, index: Any, batched: Any, mode: Any, fill: Any, out: Any) -> Any:
    x, (axes, vectors, batched, mode) = to_mesh(x, index, batched, mode, "mesh_take")
    fill = 0 if type(fill) is int and fill == 0 else to_number(fill, x.dtype, "fill")
    result = TAKE(x, axes, vectors, batched, mode, fill)
    return result if out is None else deliver("mesh_take", result, out)


CALLS["mesh_take"] = _take


# ---- mesh_take's gradient, which spreads a selection out: mesh_add into zeros ----


def _spread_kernel(call: Call) -> Any:
    total, grad = call.grad.new_zeros(call.shape), call.grad.resolve_conj()
    parts = [(total, grad)]
    if grad.dtype == torch.complex32:  # which mesh_take moves, but mesh_add does not add
        parts = [(total.real, grad.real), (total.imag, grad.imag)]
    for target, values in parts:
        native("mesh_add", target, _index("mesh_take", call), values, *_mesh(call)[2:])
    return total


def _spread_vmap(call: Call, batch: Batch) -> Any:
    shape = call.shape
    whole = [batch.size * shape[0], *shape[1:]] if call.batched else [batch.size, *shape]
    grad = batch.first(call.grad, batch.axes.grad)
    return _in_one_call(call, batch, len(shape), {"grad": grad}, shape=whole)


SPREAD: Operator = Operator(
    f"mesh_take_backward(Tensor grad, SymInt[] shape, {_MESH}) -> Tensor",
    _spread_kernel,
    lambda call: call.grad.new_empty(call.shape),
    _spread_vmap,
    backward=lambda call, grad: [TAKE(grad, *_mesh(call), 0)],
    keeps=("vectors",),
)


# ---- mesh_set and mesh_add ----


def _update_vmap(call: Call, batch: Batch) -> Any:
    x = batch.first(call.x, batch.axes.x)
    values = batch.first(call.values.to(x.device), batch.axes.values)
    while values.ndim > x.ndim and values.shape[1] == 1:
        values = values.squeeze(1)
    values = with_rank(values, x.ndim)
    if call.batched:
        values = values.expand(*x.shape[:2], *values.shape[2:])
    return _in_one_call(call, batch, x.ndim - 1, {"x": x, "values": values})


def _update(op: str, backward: Function) -> Operator:
    """Defines an update twice: in place, and on a copy of x. Gives the second."""

    def write(call: Call) -> None:
        native(op, call.x, _index(op, call), call.values, call.batched, call.index_mode)

    def write_to_copy(call: Call) -> Any:
        result = call.x.clone(memory_format=torch.contiguous_format)
        write(call._replace(x=result))
        return result

    def public(x: Tensor, index: Any, values: Any, batched: Any, mode: Any) -> None:
        require_destination(x, where)
        view, mesh = to_mesh(x, index, batched, mode, op)
        values = to_values(x, values, op)
        if not needs_history((x, values)):
            in_place(view, values, *mesh)
            return
        require_history(x, where)
        if torch.compiler.is_compiling() or in_transform() or type(x) is not Tensor:
            copy(view, on_copy(view, values, *mesh))
        else:  # The write is in place, and has the gradient of one to a copy.
            on_copy.record(lambda call: in_place(*call) or call.x, view, values, *mesh)

    where, rest = f"{op}: x", f"x, Tensor values, {_MESH}"
    in_place = Operator(f"{op}_(Tensor(a!) {rest}) -> ()", write, lambda call: None, vmap=None)
    on_copy = Operator(
        f"{op}(Tensor {rest}) -> Tensor",
        write_to_copy,
        lambda call: call.x.new_empty(call.x.shape),
        _update_vmap,
        backward,
        keeps=("vectors",),
    )
    CALLS[op] = public
    return on_copy


def _add_backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    return [grad, sum_to(TAKE(grad, *_mesh(call), 0), call.values) if call.needs[1] else None]


def _last_of_duplicates(vector: Tensor, extent: int, batched: bool, mode: str) -> Tensor:
    """The vector with wrapped indices, and -1 for padding and for each that a later one repeats."""
    mesh = [vector.ndim - 1], [vector], batched, mode
    order = torch.arange(vector.shape[-1], device=vector.device)
    last = SET(order.new_zeros((*vector.shape[:-1], extent)), order, *mesh)
    positions = vector.long()
    positions = torch.where(positions < 0, positions + extent, positions)
    return torch.where(TAKE(last, *mesh, -1) == order, positions, -1)


def _set_backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    axes, vectors, batched, mode = _mesh(call)
    of_x = SET(grad, grad.new_zeros(()), *_mesh(call)) if call.needs[0] else None
    of_values = None
    if call.needs[1]:
        # In an outer product, a value is kept if it is the last of its duplicates on every axis.
        kept = [
            _last_of_duplicates(vector, grad.shape[axis], batched, mode)
            for axis, vector in zip(axes, vectors, strict=True)
        ]
        of_values = sum_to(TAKE(grad, axes, kept, batched, "skip", 0), call.values)
    return [of_x, of_values]


SET = _update("mesh_set", _set_backward)
ADD = _update("mesh_add", _add_backward)
