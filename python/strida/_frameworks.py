"""What the native module needs from frameworks that it knows only through DLPack.

`where` names the operator and the argument, for errors.
"""

import contextlib
import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strida._packages import lineage, loaded

_CPU = 1
_CUDA_AND_MANAGED = (2, 13)
_DLPACK_VERSION = (1, 3)


def _is_jax(array: Any) -> bool:
    return type(array).__module__.partition(".")[0] in ("jax", "jaxlib")


def _namespace_of(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    packages = (loaded(name.partition(".")[0]) for name in lineage(type(array)))
    return next((package for package in packages if hasattr(package, "from_dlpack")), None)


def find_from_dlpack(array: Any) -> Callable[[Any], Any] | None:
    namespace = _namespace_of(array)
    return None if namespace is np else getattr(namespace, "from_dlpack", None)


@dataclasses.dataclass
class Producer:
    """Offers a result, on the stream that the consumer is about to name."""

    capsule: Callable[[bool], Any]  # takes whether the consumer knows DLPack 1
    device: tuple[int, int]

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: Any) -> Any:
        return self.capsule(max_version is not None and max_version[0] >= 1)


def _import_into_jax(producer: Producer, beside: Any, op: str) -> Any:
    """Outside its x64 mode JAX narrows 64-bit integers, whatever they hold."""
    jax = importlib.import_module("jax")
    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64():
        wide = jax.numpy.from_dlpack(producer)
    narrow = jax.dtypes.canonicalize_dtype(wide.dtype)
    if narrow != wide.dtype and narrow.kind in "iu":
        values, limits = np.asarray(wide), np.iinfo(narrow)
        for extreme in int(values.min(initial=0)), int(values.max(initial=0)):
            if not limits.min <= extreme <= limits.max:
                raise ValueError(
                    f"{op}: expected a result that fits JAX's {narrow}, got {extreme}; turn on "
                    "jax_enable_x64"
                )
    if producer.device[0] == _CPU and not getattr(beside, "committed", True):
        return jax.device_put(np.asarray(wide))  # Only what NumPy gives is left free to move.
    return _moved_beside(jax.numpy.asarray(wide, narrow), beside)


def _moved_beside(array: Any, beside: Any) -> Any:
    """DLPack knows one CPU, where a framework may show several devices, as JAX can."""
    if hasattr(array, "to_device") and array.device != getattr(beside, "device", array.device):
        return array.to_device(beside.device)
    return array


def import_beside(producer: Producer, beside: Any, op: str) -> Any:
    """The producer's data as an array of the other's framework, on the other's device."""
    if _is_jax(beside):
        return _import_into_jax(producer, beside, op)
    return _moved_beside(_namespace_of(beside).from_dlpack(producer), beside)


def is_immutable(array: Any) -> bool:
    """JAX does not mark its capsules as read-only."""
    return _is_jax(array)


def device_of(array: Any, where: str) -> tuple[int, int]:
    try:
        kind, number = getattr(array, "__dlpack_device__", lambda: (_CPU, 0))()
    except BufferError as error:
        raise TypeError(f"{where}: expected an array on one device: {error}") from error
    return int(kind), int(number or 0)


def export(array: Any, stream: int | None, where: str) -> Any:
    """The array's capsule. The producer makes `stream` wait until the data is ready."""
    options = {} if stream is None else {"stream": stream}
    try:
        try:
            return array.__dlpack__(max_version=_DLPACK_VERSION, **options)
        except (NotImplementedError, TypeError):  # a producer from before DLPack 1
            return array.__dlpack__(**options)
    except BufferError as error:
        raise TypeError(f"{where}: expected an array that DLPack can describe: {error}") from error


class _StreamProbe:
    """Poses as a producer, to learn which stream a framework's from_dlpack works on."""

    class AnswerError(Exception):
        """Carries the stream out, in place of a capsule."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **_: Any) -> Any:
        raise self.AnswerError(stream)


def current_stream(array: Any) -> int:
    """The CUDA stream on which the array's framework expects its inputs, or 0 for the default.

    Work queued there needs no further ordering when from_dlpack takes its result.
    """
    if from_dlpack := find_from_dlpack(array):
        try:
            from_dlpack(_StreamProbe(array))
        except _StreamProbe.AnswerError as answer:
            return max(int(answer.args[0] or 0), 0)
    return 0


def changes_streams(array: Any, stream: int) -> bool:
    """Whether from_dlpack, which has just named `stream`, may name another one next time.

    JAX takes turns among several streams, and computes on none of them.
    """
    return _is_jax(array) or current_stream(array) != stream


def can_create_beside(array: Any) -> bool:
    return all(hasattr(_namespace_of(array), name) for name in ("from_dlpack", "empty", "asarray"))


def _create_beside(array: Any, function: str, first: Any, where: str) -> Any:
    """Calls `empty` or `asarray` of the array's framework, for bytes on the array's device."""
    namespace = _namespace_of(array)
    if not hasattr(namespace, "from_dlpack") or not hasattr(namespace, function):
        raise TypeError(
            f"{where}: expected an array on the device, as {type(array).__name__} offers no way to "
            "make one"
        )
    create = functools.partial(getattr(namespace, function), first, dtype=namespace.uint8)
    if isinstance(array.device, contextlib.AbstractContextManager):  # CuPy
        with array.device:
            return create()
    return create(device=array.device)


def empty_bytes(count: int, beside: Any, where: str) -> Any:
    if device_of(beside, where)[0] in _CUDA_AND_MANAGED:
        return _create_beside(beside, "empty", (count,), where)
    return np.empty(count, np.uint8)


def upload(data: NDArray[np.uint8], beside: Any, where: str) -> Any:
    return _create_beside(beside, "asarray", data, where)
