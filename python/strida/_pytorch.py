"""What the native module needs from PyTorch. It is imported by the first call on a tensor."""

import ctypes
from pathlib import Path
from typing import Any

import torch
from torch import is_grad_enabled
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version as increment_versions
from torch.utils import _python_dispatch as dispatch_modes

__all__ = ["dispatch_modes", "forward_ad", "increment_versions", "is_grad_enabled"]

# Each is true while something watches or replaces PyTorch's operators on this thread.
watchers = (
    torch._C._len_torch_dispatch_stack,
    torch._C._are_functorch_transforms_active,
    *([vars(torch._C)["_is_tracing"]] if hasattr(torch.jit, "trace") else []),
)

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in /proc/self/stat
_LIBRARY = ctypes.CDLL(torch._C.__file__)


def traces_before_dispatch() -> bool:
    """Such a tracer, as make_fx(pre_dispatch=True) is, shows in none of the watchers."""
    return torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)


def address_of(name: str) -> int:
    """The address of a function in PyTorch's libraries, or 0 if this release lacks it."""
    return ctypes.cast(getattr(_LIBRARY, name, 0), ctypes.c_void_p).value or 0


def release() -> tuple[int, int]:
    major, minor = torch.__version__.split(".")[:2]
    return int(major), int(minor)


def was_forked() -> bool:
    """Whether this process is a fork, which may have happened before strida was imported."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


def empty(shape: list[int], dtype: str, cuda_device: int) -> torch.Tensor:
    device = "cpu" if cuda_device < 0 else f"cuda:{cuda_device}"
    return torch.empty(shape, dtype=getattr(torch, dtype), device=device)


def refuse_capture(where: str) -> None:
    """A replay would copy from a temporary in host memory, long after it has been freed."""
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise TypeError(
            f"{where}: expected a tensor on the device during a graph capture, got host data"
        )


def upload(data: Any, cuda_device: int, where: str) -> torch.Tensor:
    """Copies a NumPy array through pinned memory, so that the host does not wait."""
    refuse_capture(where)
    return torch.from_numpy(data).pin_memory().to(f"cuda:{cuda_device}", non_blocking=True)


def current_stream(cuda_device: int) -> int:
    return int(torch.cuda.current_stream(cuda_device).cuda_stream)


def export(tensor: torch.Tensor) -> Any:
    """A capsule of the memory as it lies, or None. For releases without DLPack's C table."""
    try:
        return torch._C._to_dlpack(tensor)
    except (RuntimeError, BufferError):
        return None


def resolve(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.resolve_conj().resolve_neg()


def refuse_tangent(tensor: torch.Tensor, where: str) -> None:
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError(f"{where}: expected a tensor without a forward-mode tangent, got one with")


def bytes_held(tensor: torch.Tensor) -> int:
    """The size of the tensor's storage from its first element on."""
    try:
        return tensor.untyped_storage().nbytes() - int(tensor.storage_offset()) * tensor.itemsize
    except RuntimeError:  # a wrapper of torch.func, which has no storage
        return 0


def give_memory(zeros: torch.Tensor) -> None:
    """Makes a ZeroTensor, which stands for zeros and has no memory, into an ordinary tensor."""
    zeros.data = torch.zeros(zeros.shape, dtype=zeros.dtype, device=zeros.device)


def is_wrapped(tensor: torch.Tensor) -> bool:
    """By a transform of torch.func, or by the older vmap that `is_grads_batched` uses."""
    functorch = torch._C._functorch
    return functorch.is_functorch_wrapped_tensor(tensor) or functorch.is_legacy_batchedtensor(
        tensor
    )


def with_memory(tensor: torch.Tensor, is_written: bool, where: str) -> torch.Tensor | None:
    """Deals with a tensor that gave no view of its memory.

    Gives the tensor to use in its place, or None if the dispatcher can serve it, or else raises.
    """
    if tensor.is_meta or is_wrapped(tensor):
        return None
    if tensor._is_zerotensor():
        if not is_written:
            return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)
        give_memory(tensor)
        return tensor
    if tensor.is_nested:
        got = "a nested one"
    elif tensor.layout != torch.strided:
        got = f"one with the layout {tensor.layout}"
    elif tensor.device.type not in ("cpu", "cuda"):
        got = f"one on the device {tensor.device}"
    else:
        got = f"one of type {tensor.dtype} without readable memory"
    raise TypeError(f"{where}: expected a dense tensor on the CPU or CUDA, got {got}")
