"""PyTorch's clipping by norm, with strida making the passes over the gradients."""

import math
import types
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

# Bound now, as a program may put this module's functions in their place.
from torch.nn.utils import clip_grad_norm_ as _pytorch_clip_grad_norm_
from torch.nn.utils import clip_grads_with_norm_ as _pytorch_clip_grads_with_norm_
from torch.nn.utils import get_total_norm as _pytorch_get_total_norm

from strida._packages import lineage
from strida.torch._gradient_lists import by_device, check_and_scale, is_ordinary, is_served, moved
from strida.torch._lists import NORM
from strida.torch._reductions import PLAIN

# What PyTorch adds to the norm before it divides by it.
_NORM_EPSILON = 1e-6
# Over this, the norm of any finite gradients fits, and one that did not fit is still above it.
_SHRINK = 2.0**63
_SERVED_NORMS = (2, math.inf)


class _Local(NamedTuple):
    """A list of tensors, as this process holds it."""

    groups: list[list[Tensor]]  # by device
    sharded: list[Any]  # the DTensors whose shards these are, or none


def _is_dtensor(tensor: Any) -> bool:
    return "torch.DTensor" in lineage(type(tensor))


def _local(tensors: list[Any]) -> _Local | None:
    """None if the tensors are left to PyTorch."""
    sharded = []
    if not all(map(is_ordinary, tensors)):
        if not all(map(_is_dtensor, tensors)):
            return None
        mesh = tensors[0].device_mesh
        if mesh.get_coordinate() is None or any(t.device_mesh != mesh for t in tensors):
            return None
        if any(placement.is_partial() for t in tensors for placement in t.placements):
            return None
        sharded, tensors = tensors, [tensor.to_local() for tensor in tensors]
        if not all(map(is_ordinary, tensors)):
            return None
    groups = by_device(tensors)
    return (
        _Local(list(groups.values()), sharded) if groups and all(map(is_served, groups)) else None
    )


def _largest_magnitude(tensors: list[Tensor]) -> Tensor:
    """Of the type that theirs promote to. It is NaN if any element is."""
    each = [PLAIN["abs_max"](t, None, False) if t.numel() else t.new_zeros(()) for t in tensors]
    largest: Tensor = PLAIN["abs_max"](torch.stack(each), None, False)
    return largest


def _norm(tensors: list[Tensor], norm_type: float) -> Tensor:
    norm: Tensor = NORM(tensors) if norm_type == 2 else _largest_magnitude(tensors)
    return norm


def _norm_across_devices(groups: Iterable[list[Tensor]], norm_type: float) -> Tensor:
    norms = [_norm(group, norm_type) for group in groups]
    return (
        norms[0]
        if len(norms) == 1
        else _norm([moved(n, norms[0].device) for n in norms], norm_type)
    )


def _norm_across_ranks(tensors: list[Any], norm_type: float) -> Tensor:
    """The ranks exchange one number for each axis of the mesh along which a tensor is split."""
    mesh = tensors[0].device_mesh
    place = mesh.get_coordinate()
    split = [
        a for a in range(mesh.ndim) if not all(t.placements[a].is_replicate() for t in tensors)
    ]
    shards = []
    for tensor in tensors:  # Of the copies along such an axis, only the first counts.
        is_copy = any(place[a] != 0 and tensor.placements[a].is_replicate() for a in split)
        shards.append(tensor.to_local().new_empty(0) if is_copy else tensor.to_local())
    norm = _norm_across_devices(by_device(shards).values(), norm_type).to(mesh.device_type)
    for axis in split:  # Gathered and not reduced, so that every rank gets the same bits, and NaN.
        norms = norm.new_empty(mesh.size(axis), 1)
        dist.all_gather(list(norms), norm.view(1), mesh.get_group(axis))
        norm = _norm([norms], norm_type)
    return norm


def _total_norm(local: _Local, norm_type: float, error_if_nonfinite: bool) -> Tensor:
    if local.sharded:
        norm = _norm_across_ranks(local.sharded, norm_type)
    else:
        norm = _norm_across_devices(local.groups, norm_type)
    if error_if_nonfinite and not norm.isfinite():
        raise RuntimeError(
            f"the gradients' total norm is non-finite ({norm.item()}), so they cannot be clipped; "
            "`error_if_nonfinite=False` scales them all the same"
        )
    return norm


def _as_result(norm: Tensor, local: _Local) -> Tensor:
    """As in PyTorch, the norm of DTensors is a DTensor."""
    if not local.sharded:
        return norm
    first = local.sharded[0]
    replicated: Tensor = type(first).from_local(norm, first.device_mesh)
    return replicated


def _clip(local: _Local, max_norm: float, norm: Tensor) -> None:
    factor = (max_norm / (norm + _NORM_EPSILON)).clamp(max=1)
    if norm.dtype == torch.float16:  # The factor may be too small for the type, unlike the result.
        is_tiny = factor < torch.finfo(norm.dtype).tiny
        factor = torch.where(is_tiny, max_norm / (norm.float() + _NORM_EPSILON), factor.float())
    # On the CPU, looking at the factor costs no wait, and most steps need no clipping.
    if factor.is_cpu and not torch.compiler.is_compiling() and factor.item() == 1:
        return
    for group in local.groups:
        check_and_scale(group, factor)


def _to_list(tensors: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [parameter.grad for parameter in parameters if parameter.grad is not None]


def _to_max_norm(value: float, function: str) -> float:
    max_norm = float(value)
    if not max_norm >= 0:
        raise ValueError(f"{function}: max_norm: expected 0 or more, got {max_norm}")
    return max_norm


@torch.no_grad()
def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`torch.nn.utils.get_total_norm`: the norm of all the tensors' elements.

    The L2 norm is float32, or float64 if any tensor is. The infinity norm has the tensors' type.
    Nothing waits for the device unless `error_if_nonfinite` is set.

    Args:
        tensors: One tensor or any number. For DTensors, every rank of their mesh must call.
        norm_type: Any but 2 and infinity goes to PyTorch, as do sparse and complex tensors.
        error_if_nonfinite: Raise RuntimeError if the norm is NaN or infinite.
        foreach: Used only when the call is passed on.
        dtype: The result's type, in the releases of PyTorch that take one.
    """
    listed, norm_type = _to_list(tensors), float(norm_type)
    # strida's own norm of narrower tensors has only float32's precision.
    is_mine = norm_type in _SERVED_NORMS and dtype in (None, torch.float32)
    if not is_mine or (local := _local(listed)) is None:
        options = {} if dtype is None else {"dtype": dtype}
        return _pytorch_get_total_norm(listed, norm_type, error_if_nonfinite, foreach, **options)
    return _as_result(_total_norm(local, norm_type, error_if_nonfinite).to(dtype), local)


@torch.no_grad()
def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    total_norm: Tensor,
    foreach: bool | None = None,
) -> None:
    """`torch.nn.utils.clip_grads_with_norm_`: `clip_grad_norm_` with a norm that is known already.

    Args:
        parameters: One tensor or any number. Those without a gradient are left out.
        max_norm: The largest norm to leave as it is: 0 or more.
        total_norm: As from `get_total_norm`.
        foreach: Used only when the call is passed on to PyTorch.
    """
    listed, max_norm = _to_list(parameters), _to_max_norm(max_norm, "clip_grads_with_norm_")
    if (local := _local(_gradients(listed))) is None:
        _pytorch_clip_grads_with_norm_(listed, max_norm, total_norm, foreach)
        return
    norm: Any = total_norm
    _clip(
        local,
        max_norm,
        norm.full_tensor() if type(norm) is not Tensor and _is_dtensor(norm) else norm,
    )


@torch.no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """`torch.nn.utils.clip_grad_norm_`: scales the gradients in place, to at most max_norm.

    Returns their norm before clipping. The arguments and the result are as for `get_total_norm`
    and `clip_grads_with_norm_`. If the norm raises an error, nothing is changed.
    """
    listed, norm_type = _to_list(parameters), float(norm_type)
    max_norm = _to_max_norm(max_norm, "clip_grad_norm_")
    if not listed and isinstance(parameters, types.GeneratorType):
        warnings.warn("`parameters` is an empty generator, so nothing is clipped", stacklevel=3)
    if norm_type not in _SERVED_NORMS or (local := _local(_gradients(listed))) is None:
        return _pytorch_clip_grad_norm_(listed, max_norm, norm_type, error_if_nonfinite, foreach)
    norm = _total_norm(local, norm_type, error_if_nonfinite)
    can_look = norm.is_cpu and not torch.compiler.is_compiling()
    if can_look and norm_type == 2 and max_norm < _SHRINK and norm.isinf():
        # Finite gradients may have a norm that does not fit, which would make them all 0.
        for group in local.groups:
            check_and_scale(group, torch.tensor(1 / _SHRINK, device="cpu"))
        _clip(local, max_norm, _total_norm(local, norm_type, error_if_nonfinite=False))
    else:
        _clip(local, max_norm, norm)
    return _as_result(norm, local)


def replace_clipping() -> None:
    """Puts the three functions above in the place of those in `torch.nn.utils`, for this process.

    Libraries that look them up there, as Hugging Face's Trainer and Accelerate do, then clip with
    strida.
    """
    for function in (clip_grad_norm_, clip_grads_with_norm_, get_total_norm):
        setattr(torch.nn.utils, function.__name__, function)
