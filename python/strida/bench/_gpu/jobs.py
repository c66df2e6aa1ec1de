"""A GPU case made ready to run: strida's call, and PyTorch's."""

import dataclasses
import functools
import math
from typing import Any

import torch
from torch import Tensor

import strida
from strida.bench import _requests
from strida.bench._families import token_calls
from strida.bench._gpu import peers as in_torch
from strida.bench._gpu.cases import GpuCase
from strida.bench._gpu.inputs import Inputs, selected_shape
from strida.bench._job import Call

_QUANTILES = [0.1, 0.5, 0.9]
# A longer window would take PyTorch seconds, as it reads each one whole.
_LONGEST_UNFOLDED_WINDOW = 256


@dataclasses.dataclass
class GpuJob:
    strida: Call
    # PyTorch's ways to write the case. A name with "atomic" in it adds in no fixed order.
    peers: dict[str, Call]
    # The least bytes that the case must move, and whether it only reads them.
    size: int
    only_reads: bool


def _options(case: GpuCase, inputs: Inputs) -> dict[str, Any]:
    return inputs.masks | ({"skipna": True} if case.skipna and case.op != "count" else {})


def _read_bytes(inputs: Inputs) -> int:
    return sum(each.nbytes for each in (*inputs.tensors, inputs.other, *inputs.masks.values()))


def _selection(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, k, axis = inputs.tensors[0], case.k, case.axis[0] if case.axis else -1
    options = _options(case, inputs)
    if case.op == "topk":
        ours = functools.partial(strida.topk, x, k, axis, sorted=not case.unsorted, **options)
        present = functools.partial(in_torch.filled, x, -math.inf, **options)
        peers: dict[str, Call] = {"topk": lambda: present().topk(k, axis, sorted=not case.unsorted)}
        return GpuJob(ours, peers, _read_bytes(inputs), True)
    # kthvalue gives a row to one block, and would take seconds for a very long one.
    if k != (x.shape[axis] + 1) // 2:
        peers = {"kthvalue": lambda: torch.kthvalue(x, k, axis).values}
    elif x.numel() == x.shape[axis]:
        peers = {"median": x.median}
    else:
        peers = {"median": lambda: x.median(axis).values}
    return GpuJob(lambda: strida.kth_value(x, k, axis, **options), peers, x.nbytes, True)


def _reduction(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, options = inputs.tensors[0], _options(case, inputs)
    axis = case.axis[0] if len(case.axis) == 1 else case.axis or None
    second = [_QUANTILES] if case.op == "quantile" else [inputs.other] * bool(inputs.other.numel())
    ours = functools.partial(getattr(strida, case.op), x, *second, axis, **options)
    peer = in_torch.reduction(case.op, x, second, axis, options)
    return GpuJob(ours, {"torch": peer} if peer else {}, _read_bytes(inputs), True)


def _groups(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, labels, axis = inputs.tensors[0], inputs.other, case.axis[0] if case.axis else 0
    statistic, options = case.of if case.op == "group_reduce" else 0.5, _options(case, inputs)
    reduce = getattr(strida, case.op)
    ours = functools.partial(reduce, x, labels, case.groups, statistic, axis, **options)
    peers = {} if options or axis else in_torch.of_groups(statistic, x, labels, case.groups)
    return GpuJob(ours, peers, _read_bytes(inputs), True)


def _windows(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, axis = inputs.tensors[0], case.axis[0] if case.axis else -1
    name, statistic = (case.of, case.of) if case.op == "moving" else ("median", 0.5)
    ours = functools.partial(getattr(strida, case.op), x, case.window, statistic, axis)
    peer = in_torch.reduction(name, x.unfold(axis, case.window, 1), [], -1, {})
    peers = {"unfold": peer} if peer and case.window <= _LONGEST_UNFOLDED_WINDOW else {}
    return GpuJob(ours, peers, 2 * x.nbytes, False)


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
    selected = math.prod(selected_shape(x, index)) * x.itemsize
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
    if case.op == "unflatten":
        peers = {"_foreach_copy_": lambda: torch._foreach_copy_(walked, slots)}
        return GpuJob(lambda: strida.unflatten(flat, tensors, order=order), peers, 2 * size, False)
    peers = {"_foreach_copy_": lambda: torch._foreach_copy_(slots, walked)}
    if all(tensor.is_contiguous() for tensor in walked):
        runs = [tensor.view(-1) for tensor in walked]
        peers["cat"] = lambda: torch.cat(runs, out=flat)
    return GpuJob(lambda: strida.flatten(tensors, order=order, out=flat), peers, 2 * size, False)


def _draw(case: GpuCase, x: Tensor, uniform: Tensor) -> GpuJob:
    temperature = 0.0 if case.greedy else token_calls.TEMPERATURE
    cuts: dict[str, Any]
    cuts = {"temperature": temperature, "top_k": case.k, "top_p": case.top_p, "min_p": case.min_p}
    if case.tensors:
        cuts = {name: torch.full((len(x),), cut, device=x.device) for name, cut in cuts.items()}
    ours: Call = functools.partial(strida.sample, x, uniform=uniform, **cuts)
    theirs: Call = functools.partial(token_calls.torch_sample, torch, case, x, uniform)
    if case.op == "kept_tokens":
        ours = functools.partial(strida.kept_tokens, x, **cuts)
        theirs = functools.partial(in_torch.kept_tokens, case, x)
    return GpuJob(ours, {"torch": (lambda: x.argmax(1)) if case.greedy else theirs}, x.nbytes, True)


def _scores(case: GpuCase, x: Tensor, ids: Tensor) -> GpuJob:
    x = x.detach().requires_grad_(case.backward)
    heat = token_calls.TEMPERATURE
    calls: list[Call] = [
        lambda: (strida.log_probs(x, ids, temperature=heat),),
        lambda: (token_calls.torch_log_probs(torch, x, ids),),
    ]
    if case.op == "token_scores":
        calls = [lambda: strida.token_scores(x, ids), lambda: _requests._torch_scores(x, ids)]
    ours, theirs = (_requests._trainer(torch, x, call) if case.backward else call for call in calls)
    return GpuJob(
        ours, {"torch": theirs}, x.nbytes * (3 if case.backward else 1), not case.backward
    )


def _tokens(case: GpuCase, inputs: Inputs) -> GpuJob:
    x, other = inputs.tensors[0], inputs.other
    if case.op in ("sample", "kept_tokens"):
        return _draw(case, x, other)
    if case.op in ("log_probs", "token_scores"):
        return _scores(case, x, other)
    if case.op == "penalize":
        edits: dict[str, Any] = {"prompt_length": _requests._PROMPT, **_requests._PENALTIES}
        ours: Call = functools.partial(strida.penalize, x, other, **edits, out=x)
        theirs = functools.partial(_requests._dense_penalties, torch, x, other)
        return GpuJob(ours, {"torch": theirs}, other.nbytes + 2 * other.numel() * x.itemsize, False)
    best = (x.new_empty(len(x), case.k, dtype=dtype) for dtype in (x.dtype, torch.int64))
    ours = token_calls.strida_running_topk(case, x, *best)
    theirs = functools.partial(token_calls.torch_running_topk, torch, case, x)
    return GpuJob(ours, {"torch": theirs}, x.nbytes, True)


def make_job(case: GpuCase, inputs: Inputs) -> GpuJob:
    makers = {
        "selection": _selection,
        **dict.fromkeys(("reductions", "statistics", "quantiles"), _reduction),
        "groups": _groups,
        "windows": _windows,
        "mesh": _mesh,
        "lists": _list,
        "tokens": _tokens,
    }
    return makers[case.family](case, inputs)


def has_the_cpus_bits(case: GpuCase, inputs: Inputs) -> bool:
    """Runs strida once on the inputs and once on a copy, and compares all that it writes."""

    def written(given: Inputs) -> list[Tensor]:
        result = make_job(case, given).strida()
        if case.op == "unflatten":
            return given.tensors
        results = list(result) if isinstance(result, tuple) else [result]
        return results + (given.tensors if case.op == "check_non_finite" else [])

    def bits(tensor: Tensor) -> Tensor:
        return tensor.to(inputs.other.device).contiguous().view(-1).view(torch.uint8)

    expected = written(inputs.copied_to_cpu())
    return all(
        (ours.shape, ours.dtype) == (cpu.shape, cpu.dtype) and torch.equal(bits(ours), bits(cpu))
        for ours, cpu in zip(written(inputs), expected, strict=True)
    )
