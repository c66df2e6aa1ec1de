"""Turns the `index` and the `values` of the mesh functions into tensors.

torch.compile reads this code, as it does _arguments.py. Two of the conversions are operators, so
that a compiled call checks their data too.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from strida import _arrays, _indices
from strida.torch._arguments import (
    NESTINGS,
    NUMBERS,
    invalid,
    on_device,
    to_axis,
    to_mode,
    to_number,
    to_tensor,
    upload,
)
from strida.torch._operator import Call, Operator, native

# The axes, their vectors, `batched` and `mode`: the arguments that every mesh operator has.
Mesh = tuple[list[int], list[Tensor], bool, str]

# PyTorch's own slicing overflows on larger numbers.
_SLICE_LIMIT = 2**31


def _mask_positions_kernel(call: Call) -> Tensor:
    positions = _indices.mask_positions(call.mask.numpy(), call.extent, call.where)
    return torch.from_numpy(np.ascontiguousarray(positions))


def _mask_positions_shape(call: Call) -> Any:
    count = torch.library.get_ctx().new_dynamic_size()
    return call.mask.new_empty((*call.mask.shape[:-1], count), dtype=torch.int64)


MASK_POSITIONS = Operator(
    "mask_positions(Tensor mask, SymInt extent, str where) -> Tensor",
    _mask_positions_kernel,
    _mask_positions_shape,
    vmap=None,
)


def _pack_numbers_shape(call: Call) -> Tensor:
    return torch.empty(len(call.numbers), dtype=call.dtype, device="cpu")


def _pack_numbers_kernel(call: Call) -> Tensor:
    """A vector in host memory, rounded and checked as the `values` of a direct call are."""
    packed, numbers = _pack_numbers_shape(call), call.numbers
    try:
        native("mesh_set", packed, {}, numbers[0] if len(numbers) == 1 else numbers, False, "raise")
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("mesh_set", call.op, 1)) from None
    return packed


PACK_NUMBERS = Operator(
    "pack_numbers(Scalar[] numbers, ScalarType dtype, str op) -> Tensor",
    _pack_numbers_kernel,
    _pack_numbers_shape,
    vmap=None,
)


def _suits_pytorch(run: slice) -> bool:
    for part in (run.start, run.stop, run.step):
        is_small = isinstance(part, int) and -_SLICE_LIMIT < part < _SLICE_LIMIT
        if not (part is None or is_small or isinstance(part, torch.SymInt)):
            return False
    return run.step is None or run.step > 0


def _narrow(
    x: Tensor, axis: int, run: slice | range, skips: bool, where: str
) -> tuple[Tensor, Tensor | None]:
    """A view of x, and the vector that takes the run from it. None takes the whole axis."""
    before = (slice(None),) * axis
    if isinstance(run, slice):
        if _suits_pytorch(run):  # This leaves a symbolic extent symbolic.
            return x[(*before, run)], None
        try:
            run = range(x.shape[axis])[run]
        except (TypeError, ValueError):
            raise invalid("index", run) from None
    if run.start >= run.stop if run.step > 0 else run.start <= run.stop:
        return x[(*before, slice(0))], None
    low, high = min(run[0], run[-1]), max(run[0], run[-1])
    if low == high and 0 <= low < x.shape[axis]:
        return x[(*before, slice(low, low + 1))], None
    if low >= 0 and high < x.shape[axis]:
        view = x[(*before, slice(low, high + 1, abs(run.step)))]
        # PyTorch has no negative strides.
        return view, None if run.step > 0 else torch.arange(len(run) - 1, -1, -1, device=x.device)
    if is_dynamo_compiling():
        return x, torch.arange(run[0], run[-1] + run.step, run.step, device=x.device)
    positions = _indices.run_positions(run, x.shape[axis], skips, where)
    return x, upload(torch.from_numpy(positions), x.device, where)


def _to_vector(x: Tensor, axis: int, value: Any, where: str) -> Tensor:
    vector = on_device(value, x.device, where, "to_integers")
    if vector.dtype != torch.bool:
        return vector
    if not vector.is_cpu:
        raise TypeError(
            f"{where}: expected integers, got a mask on a device, where counting would wait"
        )
    return upload(MASK_POSITIONS(vector, x.shape[axis], where), x.device, where)


def to_mesh(x: Tensor, index: Any, batched: Any, mode: Any, op: str) -> tuple[Tensor, Mesh]:
    """Gives the view of x that the slices and ranges leave, and the index into that view."""
    rank, batched, mode = x.ndim, bool(batched), to_mode(mode)
    if not (isinstance(index, dict) or hasattr(index, "items")) or (batched and rank == 0):
        raise invalid("index", "anything but a mapping from x's axes")
    seen, axes, vectors = [0] if batched else [], [], []
    for given, vector in index.items():
        axis = to_axis(given, rank)
        if axis in seen:
            raise invalid("index", f"axis {axis}")
        seen.append(axis)
        if type(vector) is Tensor and vector.dtype is not torch.bool:
            pass
        elif isinstance(vector, (slice, range)):
            x, vector = _narrow(x, axis, vector, mode == "skip", f"{op}: index[{axis}]")
            if vector is None:
                continue
            vector = vector.expand(x.shape[0], -1) if batched else vector
        else:
            vector = _to_vector(x, axis, vector, f"{op}: index[{axis}]")
        if vector.ndim != (2 if batched else 1):
            raise invalid("index", f"a vector of rank {vector.ndim}")
        axes.append(axis)
        vectors.append(vector)
    return x, (axes, vectors, batched, mode)


def _unnest(value: Any, dtype: torch.dtype, where: str) -> tuple[list[Any], tuple[int, ...]]:
    """The numbers of a nested list in row-major order, and its shape. Its rows may be arrays."""
    if not isinstance(value, (*NUMBERS, *NESTINGS)) and getattr(value, "ndim", 0) != 0:
        value = (value if is_dynamo_compiling() else _arrays.to_numpy(value, where)).tolist()
    if not isinstance(value, NESTINGS):
        return [to_number(value, dtype, "values")], ()
    items = [_unnest(item, dtype, where) for item in value]
    inner = items[0][1] if items else ()
    if any(shape != inner for _, shape in items):
        raise invalid("values", "a ragged list")
    return [number for numbers, _ in items for number in numbers], (len(items), *inner)


def _of_one_kind(numbers: list[Any]) -> list[Any]:
    """torch.export cannot save a list that mixes bools, integers and floats."""
    kinds = {type(number) for number in numbers}
    if kinds == {bool, int}:
        return [int(number) for number in numbers]
    if float in kinds and kinds <= {bool, int, float}:
        return [float(n) if isinstance(n, int) and abs(n) <= 2**53 else n for n in numbers]
    return numbers


def to_values(x: Tensor, values: Any, op: str) -> Tensor:
    """Numbers and lists of them take x's type. A lone number stays in host memory."""
    if isinstance(values, Tensor):
        return values
    if isinstance(values, (*NUMBERS, np.generic)):
        packed: Tensor = PACK_NUMBERS([to_number(values, x.dtype, "values")], x.dtype, op)
        return packed
    where = f"{op}: values"
    if not isinstance(values, NESTINGS):
        return to_tensor(values, where)
    numbers, shape = _unnest(values, x.dtype, where)
    packed = PACK_NUMBERS(_of_one_kind(numbers), x.dtype, op).view(shape)
    return packed if len(numbers) == 1 else upload(packed, x.device, where)
