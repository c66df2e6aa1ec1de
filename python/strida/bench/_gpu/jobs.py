"""A GPU case made ready to run. Its data is made on the device, as the host would take minutes."""

import dataclasses
import functools
import math
from typing import Any

import torch
from torch import Tensor

import strida
from strida.bench import _token_calls
from strida.bench._cases import SPREADS
from strida.bench._gpu.cases import GpuCase
from strida.bench._job import Call


@dataclasses.dataclass
class Inputs:
    tensors: list[Tensor]
    index: dict[int, Tensor]
    # What mesh_set and mesh_add take, where flatten writes, sample's uniforms or log_probs' ids.
    other: Tensor

    def copied_to_cpu(self) -> "Inputs":
        def copy(tensor: Tensor) -> Tensor:
            return tensor.to("cpu", copy=True)

        index = {axis: copy(vector) for axis, vector in self.index.items()}
        return Inputs(list(map(copy, self.tensors)), index, copy(self.other))


@dataclasses.dataclass
class GpuJob:
    strida: Call
    # PyTorch's ways to write the case. A name with "atomic" in it adds in no fixed order.
    peers: dict[str, Call]
    # The least bytes that the case must move, and whether it only reads them.
    size: int
    only_reads: bool


def _values(case: GpuCase, shape: tuple[int, ...], device: str) -> Tensor:
    dtype = getattr(torch, case.dtype, None)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"PyTorch has no type {case.dtype!r}")
    if case.data == "few" or not dtype.is_floating_point:
        values = torch.randint(16 if case.data == "few" else 128, shape, device=device, dtype=dtype)
    else:
        values = torch.randn(shape, device=device, dtype=dtype)
    if case.data == "ascending":
        return values.sort(case.axis[0] if case.axis else -1).values
    return values * SPREADS[case.data] if case.data in SPREADS else values


def _positions(case: GpuCase, extent: int, length: int, device: str) -> Tensor:
    if case.zipf:
        weights = 1 / torch.arange(1, extent + 1, device=device)
        return torch.multinomial(weights, length, replacement=True)
    if case.op == "mesh_set" and length <= extent:  # PyTorch leaves the outcome of duplicates open
        return torch.randperm(extent, device=device)[:length]
    return torch.randint(extent, (length,), device=device)


def _selected_shape(x: Tensor, index: dict[int, Tensor]) -> tuple[int, ...]:
    return tuple(len(index[axis]) if axis in index else n for axis, n in enumerate(x.shape))


def make_inputs(case: GpuCase, device: str) -> Inputs:
    torch.manual_seed(0)
    tensors = [_values(case, shape, device) for shape in case.shapes()]
    if case.permute:
        tensors = [tensor.permute(case.permute) for tensor in tensors]
    x = tensors[0]
    index = {axis % x.ndim: _positions(case, x.shape[axis], n, device) for axis, n in case.index}
    if case.op in ("mesh_set", "mesh_add"):
        return Inputs(tensors, index, _values(case, _selected_shape(x, index), device))
    if case.op == "sample":
        return Inputs(tensors, index, torch.rand(len(x), device=device))
    if case.op == "log_probs":
        return Inputs(tensors, index, torch.randint(x.shape[1], (len(x),), device=device))
    return Inputs(tensors, index, x.new_zeros(case.elements() if case.op == "flatten" else 0))


def _selection(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, k, axis = inputs.tensors[0], case.k, case.axis[0] if case.axis else -1
    if case.op == "topk":
        is_sorted = not case.unsorted
        peers: dict[str, Call] = {"topk": lambda: torch.topk(x, k, axis, sorted=is_sorted)}
        return GpuJob(lambda: strida.topk(x, k, axis, sorted=is_sorted), peers, x.nbytes, True)
    # kthvalue gives a row to one block, and would take seconds for a very long one.
    if k != (x.shape[axis] + 1) // 2:
        peers = {"kthvalue": lambda: torch.kthvalue(x, k, axis).values}
    elif x.numel() == x.shape[axis]:
        peers = {"median": x.median}
    else:
        peers = {"median": lambda: x.median(axis).values}
    return GpuJob(lambda: strida.kth_value(x, k, axis), peers, x.nbytes, True)


def _reduction(case: GpuCase, inputs: Inputs) -> GpuJob:
    x = inputs.tensors[0]
    axis = case.axis[0] if len(case.axis) == 1 else case.axis or None
    name = {"min": "amin", "max": "amax", "sum_squares": "vector_norm"}.get(case.op, case.op)
    ours = getattr(strida, case.op)
    theirs = getattr(torch.linalg if case.op == "sum_squares" else torch, name)
    options = {} if axis is None else {"dim": axis}
    return GpuJob(lambda: ours(x, axis), {name: lambda: theirs(x, **options)}, x.nbytes, True)


def _outer_key(x: Tensor, index: dict[int, Tensor]) -> list[Any]:
    """The advanced index for the outer product, from the first indexed axis to the last."""
    first, last = min(index), max(index)
    vectors = (
        index[axis] if axis in index else torch.arange(x.shape[axis], device=x.device)
        for axis in range(first, last + 1)
    )
    spread = (v.view(-1, *[1] * (last - axis)) for axis, v in enumerate(vectors, first))
    return [None] * first + list(spread)


def _mesh(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, index, values = inputs.tensors[0], inputs.index, inputs.other
    key = _outer_key(x, index)
    axis, vector = next(iter(index.items()))
    selected = math.prod(_selected_shape(x, index)) * x.itemsize
    size = selected + sum(each.nbytes for each in index.values())
    if case.op == "mesh_take":
        subscript = tuple(slice(None) if part is None else part for part in key)
        peers: dict[str, Call] = {"indexing": lambda: x[subscript]}
        if len(index) == 1:
            peers["index_select"] = lambda: x.index_select(axis, vector)
        size += min(selected, x.nbytes)
        return GpuJob(lambda: strida.mesh_take(x, index), peers, size, False)

    adds = case.op == "mesh_add"
    # Only the operator takes None for a whole axis, and it costs the host more than the method.
    put = torch.ops.aten.index_put_ if min(index) > 0 else Tensor.index_put_
    peers = {"index_put_": lambda: put(x, key, values, adds)}
    if len(index) == 1 and adds:
        peers["atomic index_add_"] = lambda: x.index_add_(axis, vector, values)
    elif len(index) == 1:
        peers["index_copy_"] = lambda: x.index_copy_(axis, vector, values)
    size += min(selected, x.nbytes) * (2 if adds else 1)
    update = getattr(strida, case.op)
    return GpuJob(lambda: update(x, index, values), peers, size, False)


def _list(case: GpuCase, inputs: Inputs) -> GpuJob:
    tensors, flat = inputs.tensors, inputs.other
    size = sum(tensor.nbytes for tensor in tensors)
    if case.op == "global_norm":
        peers: dict[str, Call] = {
            "_foreach_norm": lambda: torch.stack(torch._foreach_norm(tensors)).norm()
        }
        return GpuJob(lambda: strida.global_norm(tensors), peers, size, True)
    if case.op == "check_non_finite":
        # This scale keeps the magnitudes over any number of calls, and cannot be skipped as 1 can.
        found, scale = (torch.tensor(value, device=flat.device) for value in (0.0, -1.0))
        unscale = torch._amp_foreach_non_finite_check_and_unscale_
        peers = {"_amp_foreach": lambda: unscale(tensors, found, scale)}
        return GpuJob(lambda: strida.check_non_finite(tensors, scale=scale), peers, 2 * size, False)

    order: Any = case.order
    walked = [t.permute(*reversed(range(t.ndim))) for t in tensors] if order == "F" else tensors
    pieces = flat.split([tensor.numel() for tensor in walked])
    slots = [piece.view(tensor.shape) for piece, tensor in zip(pieces, walked, strict=True)]
    peers = {"_foreach_copy_": lambda: torch._foreach_copy_(slots, walked)}
    if all(tensor.is_contiguous() for tensor in walked):
        runs = [tensor.view(-1) for tensor in walked]
        peers["cat"] = lambda: torch.cat(runs, out=flat)
    return GpuJob(lambda: strida.flatten(tensors, order=order, out=flat), peers, 2 * size, False)


def _tokens(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, other = inputs.tensors[0], inputs.other
    if case.op == "sample":
        ours: Call = _token_calls.strida_sample(case, x, other)
        theirs = functools.partial(_token_calls.torch_sample, torch, case, x, other)
    elif case.op == "log_probs":
        ours = functools.partial(strida.log_probs, x, other, temperature=_token_calls.TEMPERATURE)
        theirs = functools.partial(_token_calls.torch_log_probs, torch, x, other)
    else:
        best = (x.new_empty(len(x), case.k, dtype=dtype) for dtype in (x.dtype, torch.int64))
        ours = _token_calls.strida_running_topk(case, x, *best)
        theirs = functools.partial(_token_calls.torch_running_topk, torch, case, x)
    return GpuJob(ours, {"torch": theirs}, x.nbytes, True)


def make_job(case: GpuCase, inputs: Inputs) -> GpuJob:
    makers = {
        "selection": _selection,
        "reductions": _reduction,
        "mesh": _mesh,
        "lists": _list,
        "tokens": _tokens,
    }
    return makers[case.family](case, inputs)


def has_the_cpus_bits(case: GpuCase, inputs: Inputs) -> bool:
    """Runs strida once on the inputs and once on a copy, and compares all that it writes."""

    def written(given: Inputs) -> list[Tensor]:
        result = make_job(case, given).strida()
        results = list(result) if isinstance(result, tuple) else [result]
        return results + (given.tensors if case.op == "check_non_finite" else [])

    def bits(tensor: Tensor) -> Tensor:
        return tensor.to(inputs.other.device).contiguous().view(-1).view(torch.uint8)

    expected = written(inputs.copied_to_cpu())
    return all(
        (ours.shape, ours.dtype) == (cpu.shape, cpu.dtype) and torch.equal(bits(ours), bits(cpu))
        for ours, cpu in zip(written(inputs), expected, strict=True)
    )
