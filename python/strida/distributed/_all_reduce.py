"""The sum of a list of tensors over all ranks."""

import collections
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from strida import _pytorch
from strida._lists import flatten, global_norm, listed, unflatten
from strida._types import MAX_RANK
from strida.distributed._agreement import Group, Terms, agree, require_dense_tensor

# The types that both gloo and NCCL can add.
_INEXACT = (torch.float, torch.bfloat16, torch.half, torch.double, torch.cfloat, torch.cdouble)
_EXACT = (torch.int8, torch.uint8, torch.int32, torch.int64)
# One bucket travels and the next is queued behind it, while a third is being packed or unpacked.
# Reasoned, not measured.
_MAX_IN_FLIGHT = 2


def _check_tensor(tensor: Any, average: bool, where: str) -> None:
    require_dense_tensor(tensor, where)
    if tensor.dtype not in _INEXACT and (average or tensor.dtype not in _EXACT):
        more = " to average" if average else ", or int8, uint8, int32 or int64"
        raise TypeError(f"{where}: expected a float or complex type{more}, got {tensor.dtype}")
    if tensor.ndim > MAX_RANK:
        raise ValueError(f"{where}: expected a rank of {MAX_RANK} or less, got {tensor.ndim}")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(
            f"{where}: expected a tensor that autograd is not recording, got one that requires "
            "grad; use detach() or torch.no_grad()"
        )
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise TypeError(
            f"{where}: expected a writable tensor, got an inference tensor outside "
            "torch.inference_mode(); use a clone"
        )
    if tensor._is_zerotensor():
        _pytorch.give_memory(tensor)
    if tensor.numel() and _reach(tensor)[0] > _pytorch.bytes_held(tensor):
        raise TypeError(f"{where}: expected a tensor with memory, got one whose storage was freed")


def _reach(tensor: Tensor) -> tuple[int, bool]:
    """The bytes from the first element to past the last, and whether its axes interleave."""
    if tensor.is_contiguous():
        return tensor.nbytes, False
    reach, interleaves = 1, False
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        interleaves |= extent > 1 and stride < reach
        reach += stride * (extent - 1)
    return reach * tensor.itemsize, interleaves


def _require_distinct_elements(tensors: Sequence[Tensor]) -> None:
    """unflatten would refuse an overlap only within a bucket, and with other buckets written."""
    spans = sorted((t.data_ptr(), item) for item, t in enumerate(tensors) if t.numel())
    suspects, end, furthest = set(), 0, 0
    for begin, item in spans:
        reach, interleaves = _reach(tensors[item])
        if begin < end:
            suspects |= {item, furthest}
        if interleaves:
            suspects.add(item)
        if begin + reach > end:
            end, furthest = begin + reach, item
    for kind in {(tensors[item].device, tensors[item].dtype) for item in suspects}:
        # Writing their own values back makes the exact test, and the empty ones keep the numbering.
        nothing = torch.empty(0, device=kind[0], dtype=kind[1])
        trial = [
            tensor if item in suspects and (tensor.device, tensor.dtype) == kind else nothing
            for item, tensor in enumerate(tensors)
        ]
        try:
            unflatten(flatten(trial), trial)
        except ValueError as error:
            raise ValueError(str(error).replace("unflatten", "all_reduce", 1)) from None


def _fill_buckets(tensors: Sequence[Tensor], capacity: int) -> list[list[Tensor]]:
    """Each has one device and one type. A tensor is never split."""
    buckets: list[list[Tensor]] = []
    latest: dict[tuple[torch.device, torch.dtype], tuple[list[Tensor], int]] = {}
    for tensor in tensors:
        if tensor.numel() == 0:
            continue
        kind = tensor.device, tensor.dtype
        bucket, room = latest.get(kind, ([], 0))
        if tensor.nbytes > room:
            bucket, room = [], capacity
            buckets.append(bucket)
        bucket.append(tensor)
        latest[kind] = bucket, room - tensor.nbytes
    return buckets


def _is_own_buffer(bucket: list[Tensor]) -> bool:
    first = bucket[0]
    return len(bucket) == 1 and first.is_contiguous() and not (first.is_neg() or first.is_conj())


def _require_packable(buckets: list[list[Tensor]]) -> None:
    """A GPU that strida cannot run on must show now, before the other ranks count on this one."""
    for device in {bucket[0].device for bucket in buckets if not _is_own_buffer(bucket)}:
        if device.type != "cpu":
            flatten([torch.empty(1, device=device)])


def _types_near_their_limit(buckets: list[list[Tensor]], ranks: int) -> int:
    """A bit for each of _INEXACT whose sum over the ranks may overflow, by this rank's elements.

    To look at a GPU's would make the host wait, so there any may.
    """
    bits = 0
    for bucket in buckets:
        dtype = bucket[0].dtype
        reals = [torch.view_as_real(t.resolve_conj()) if dtype.is_complex else t for t in bucket]
        # Twice the ranks, as the partial sums are rounded.
        if not (bucket[0].is_cpu and global_norm(reals) < torch.finfo(dtype).max / (2 * ranks)):
            bits |= 1 << _INEXACT.index(dtype)
    return bits


class _Transfer:
    """One bucket on its way. A lone row-major tensor is its own buffer."""

    def __init__(
        self, bucket: list[Tensor], divisor: int, may_overflow: bool, group: Group
    ) -> None:
        self._bucket = bucket
        self._is_packed = not _is_own_buffer(bucket)
        self._flat = flatten(bucket) if self._is_packed else bucket[0].detach().view(-1)
        self._divisor: float = divisor
        # A sum could overflow where the average does not, so its terms are divided first.
        # Only a power of two will do: a third of 65504 rounds up, and three of those overflow. It
        # costs subnormal numbers their last bits, so it is not done without need.
        if may_overflow and divisor > 1:
            power = 1 << (divisor - 1).bit_length()
            self._flat /= power
            self._divisor /= power
        self._work = dist.all_reduce(self._flat, group=group, async_op=True)

    def finish(self) -> None:
        self._work.wait()
        if self._divisor != 1:
            self._flat /= self._divisor
        if self._is_packed:
            unflatten(self._flat, self._bucket)
        else:
            torch.autograd.graph.increment_version(self._bucket)


def all_reduce(
    tensors: Iterable[Tensor] | Tensor,
    *,
    average: bool = False,
    bucket_bytes: int = 16 << 20,
    group: Group = None,
) -> None:
    """Replaces each tensor, in place, by its sum over the ranks.

    The tensors travel in buckets, and one bucket is packed while the last is on its way. A NaN or
    an infinity on any rank reaches all of them.

    Args:
        tensors: The same shapes and types on every rank, in the same order. Types and devices may
            be mixed, and layouts may differ between the ranks.
        average: Divide by the number of ranks. Integers are then refused.
        bucket_bytes: The size of a bucket. A larger tensor gets a bucket to itself.
        group: The process group, by default the world.
    """

    def prepare() -> tuple[list[list[Tensor]], Terms, int]:
        items = listed("all_reduce", tensors)
        if not isinstance(bucket_bytes, numbers.Real) or not 1 <= bucket_bytes < 2**63:
            raise ValueError(f"all_reduce: bucket_bytes: expected 1 or more, got {bucket_bytes!r}")
        capacity = int(bucket_bytes)
        terms: Terms = [("average", bool(average)), ("bucket_bytes", capacity)]
        terms.append(("the number of tensors", len(items)))
        devices: dict[torch.device, str] = {}  # Each rank has its own numbers for its devices.
        for item, tensor in enumerate(items):
            _check_tensor(tensor, average, f"all_reduce: tensors[{item}]")
            device = devices.setdefault(tensor.device, f"{tensor.device.type} #{len(devices)}")
            terms.append((f"tensors[{item}]", (tuple(tensor.shape), tensor.dtype, device)))
        _require_distinct_elements(items)
        buckets = _fill_buckets(items, capacity)
        _require_packable(buckets)
        ranks = dist.get_world_size(group)
        return buckets, terms, _types_near_their_limit(buckets, ranks) if average else 0

    buckets, limits = agree("all_reduce", group, prepare)
    in_flight: collections.deque[_Transfer] = collections.deque()
    for bucket in buckets:
        may_overflow = average and any(b >> _INEXACT.index(bucket[0].dtype) & 1 for b in limits)
        in_flight.append(_Transfer(bucket, len(limits) if average else 1, may_overflow, group))
        if len(in_flight) > _MAX_IN_FLIGHT:
            in_flight.popleft().finish()
    for transfer in in_flight:
        transfer.finish()
