"""Threads, devices and facts about the build."""

import re

from strida import _core
from strida._packages import loaded
from strida._types import BuildInfo


def set_num_threads(n: int) -> None:
    """Sets how many threads a CPU call may use, the caller's included: 1 to 256.

    Results do not depend on it. The default is STRIDA_NUM_THREADS, or else follows the CPU affinity
    and the container's quota. Until a count is chosen in one of these two ways, calls on PyTorch's
    tensors also stay within torch.get_num_threads().
    """
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """Gives the most threads that a CPU call uses."""
    return _core.get_num_threads()


def synchronize(device: object = None) -> None:
    """Waits for a CUDA device, and raises the error of a call queued on it that met bad data.

    That is IndexError for a bad index. It is ValueError for a row that `sample` cannot serve, and
    for an id in `topk_update` that is beyond int64. The error is raised once, and the device
    stays usable.

    Args:
        device: None for every device that strida has used, a CUDA device's number, a name such as
            "cuda:1", or a device of PyTorch, CuPy or JAX. For the CPU there is nothing to wait for.
    """
    if device is None:
        _core.synchronize(None)
        return
    # CuPy's devices print as "<CUDA Device 0>", and JAX's as "cuda:0" or "TFRT_CPU_0".
    name = str(device).lower()
    if re.fullmatch(r"(tfrt_)?cpu([:_]\d+)?", name):
        return
    if name == "cuda":
        torch = loaded("torch")
        _core.synchronize(torch.cuda.current_device() if torch and torch.cuda.is_available() else 0)
    elif numbered := re.fullmatch(r"(?:cuda:|<cuda device )?(\d{1,9})>?", name):
        _core.synchronize(int(numbered[1]))
    else:
        raise ValueError(f"synchronize: device: expected the CPU or a CUDA device, got {device!r}")


def build_info() -> BuildInfo:
    """Gives the version, the instruction set in use, and the CUDA toolkit's version or None."""
    return _core.build_info()
