"""A GPU case's data. It is made on the device, as the host would take minutes."""

import dataclasses

import torch
from torch import Tensor

from strida.bench._cases import SPREADS
from strida.bench._gpu.cases import GpuCase

_HISTORY = 1000


@dataclasses.dataclass
class Inputs:
    tensors: list[Tensor]
    index: dict[int, Tensor]
    # The second operand: values, a flat buffer, uniforms, ids, a history, labels or y.
    other: Tensor
    masks: dict[str, Tensor]  # `where` and `weights`

    def copied_to_cpu(self) -> "Inputs":
        def copy(tensor: Tensor) -> Tensor:
            return tensor.to("cpu", copy=True)

        index = {axis: copy(vector) for axis, vector in self.index.items()}
        masks = {name: copy(mask) for name, mask in self.masks.items()}
        return Inputs(list(map(copy, self.tensors)), index, copy(self.other), masks)


def _values(case: GpuCase, shape: tuple[int, ...], device: str) -> Tensor:
    dtype = getattr(torch, case.dtype, None)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"PyTorch has no type {case.dtype!r}")
    if case.data == "few" or not dtype.is_floating_point:
        values = torch.randint(16 if case.data == "few" else 128, shape, device=device, dtype=dtype)
    else:
        values = torch.randn(shape, device=device, dtype=dtype)
    if case.op == "prod":  # stays far from overflow and from subnormal numbers
        values = 1 + values / 4096
    if case.skipna:
        values.masked_fill_(torch.rand(shape, device=device) < 0.05, torch.nan)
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


def selected_shape(x: Tensor, index: dict[int, Tensor]) -> tuple[int, ...]:
    return tuple(len(index[axis]) if axis in index else n for axis, n in enumerate(x.shape))


def _other(case: GpuCase, x: Tensor, index: dict[int, Tensor], device: str) -> Tensor:
    match case.op:
        case "mesh_set" | "mesh_add" | "comoments" | "cov" | "corr":
            return _values(case, selected_shape(x, index), device)
        case "flatten" | "unflatten":
            return _values(case, (case.elements(),), device)
        case "sample":
            return torch.rand(len(x), device=device)
        case "log_probs" | "token_scores":
            return _positions(case, x.shape[1], len(x), device)
        case "penalize":
            return _positions(case, x.shape[1], len(x) * _HISTORY, device).view(len(x), -1)
        case "group_reduce" | "group_quantile":
            return _positions(case, case.groups, x.shape[case.axis[0] if case.axis else 0], device)
    return x.new_empty(0)


def make_inputs(case: GpuCase, device: str) -> Inputs:
    torch.manual_seed(0)
    tensors = [_values(case, shape, device) for shape in case.shapes()]
    if case.permute:
        tensors = [tensor.permute(case.permute) for tensor in tensors]
    x = tensors[0]
    index = {axis % x.ndim: _positions(case, x.shape[axis], n, device) for axis, n in case.index}

    def uniforms(axes: tuple[int, ...]) -> Tensor:
        return torch.rand([n if a in axes else 1 for a, n in enumerate(x.shape)], device=device)

    masks = {"where": uniforms(case.where) < 0.8} if case.where else {}
    masks |= {"weights": uniforms(case.weights)} if case.weights else {}
    return Inputs(tensors, index, _other(case, x, index, device), masks)
