"""The native module's slow paths: types by name, numbers, lists and odd NumPy arrays.

It is imported by the first call. `where` names the operator and the argument, for errors.
"""

import contextlib
import enum
import functools
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strida._masked import is_container, whole
from strida._packages import lineage

# Reasoned: a copy of this size stays in the last cache, and dwarfs the cost of a call.
BLOCK_BYTES = 4 << 20


class Kind(enum.IntEnum):
    """As in call.hpp."""

    PLAIN = 0
    NUMPY = 1
    TORCH = 2
    TORCH_DISPATCH = 3
    DLPACK = 4
    CONTAINER = 5


def kind_of(cls: Any) -> int:
    if is_container(cls):
        return Kind.CONTAINER.value
    if issubclass(cls, np.generic):
        return Kind.PLAIN.value
    if issubclass(cls, np.ndarray):
        return Kind.NUMPY.value
    if "torch.Tensor" in lineage(cls):
        from torch import Tensor

        is_plain = cls.__torch_dispatch__ is Tensor.__torch_dispatch__
        return (Kind.TORCH if is_plain else Kind.TORCH_DISPATCH).value
    is_producer = hasattr(cls, "__dlpack__") or hasattr(cls, "__dlpack_c_exchange_api__")
    return (Kind.DLPACK if is_producer else Kind.PLAIN).value


# ---- Types and numbers ----

# NumPy knows these names only once the package ml_dtypes is imported.
ML_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


@functools.lru_cache(maxsize=128, typed=True)
def dtype_name(dtype: Any) -> str:
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype in ML_DTYPES:
        return dtype
    try:
        return str(np.dtype(dtype).name)
    except (TypeError, ValueError):
        return str(dtype).rpartition(".")[2]


def numpy_dtype(name: str) -> np.dtype[Any]:
    with contextlib.suppress(TypeError):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError(f"a NumPy result of type {name} needs the package ml_dtypes") from error
    if not hasattr(ml_dtypes, name):
        raise TypeError(f"NumPy has no type {name}")
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def to_number(value: Any) -> complex | None:
    """The built-in int, float or complex that equals the value, if it is a number."""
    if isinstance(value, np.generic) and not isinstance(value, (np.datetime64, np.timedelta64)):
        value = value.item()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    return complex(value) if isinstance(value, numbers.Complex) else None


def unpack_numbers(values: Any, size: int, where: str) -> tuple[list[Any], NDArray[Any]]:
    """The items of a nested list, and an array of its shape with elements of `size` bytes."""
    shape = to_numpy(values, where).shape
    items = np.array(values, dtype=object).ravel().tolist()
    return items, np.empty(shape, np.complex128 if size == 16 else f"u{size}")


# ---- NumPy ----


def to_numpy(value: Any, where: str) -> NDArray[Any]:
    """The caller has looked for containers inside a list."""
    if not isinstance(value, (list, tuple)):
        value = whole(value, where)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{where}: expected a rectangular list, got a ragged one") from error
    except RuntimeError as error:  # a list that holds tensors which autograd is recording
        raise TypeError(f"{where}: expected a list of numbers: {error}") from error
    if array.ndim == 0 and array.dtype.kind in "OSU" and not isinstance(value, int):
        got = "None" if value is None else type(value).__name__
        raise TypeError(f"{where}: expected an array, got {got}")
    return array


def to_destination(value: Any, where: str) -> NDArray[Any]:
    if not isinstance(value, np.generic):
        with contextlib.suppress(TypeError):
            return np.asarray(memoryview(value))
    raise TypeError(f"{where}: expected an array to write to, got {type(value).__name__}")


def native_copy(array: NDArray[Any]) -> NDArray[Any]:
    """An aligned copy in the machine's byte order, with the same order of axes in memory."""
    return np.asarray(array).astype(array.dtype.newbyteorder("="))


def goes_by_blocks(name: str, array: NDArray[Any]) -> bool:
    """Whether an argument that needs a native copy is too large for one."""
    return name in ("x", "y") and array.nbytes > BLOCK_BYTES


def to_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.flatten().view(np.uint8)


def zero_bytes(count: int) -> NDArray[np.uint8]:
    return np.zeros(count, np.uint8)


def _overlaps_itself(array: NDArray[Any]) -> bool:
    """Of two places that coincide, one can be moved to 0 on the first axis on which they differ."""
    return array.ndim > 0 and (
        np.shares_memory(array[:1], array[1:]) or _overlaps_itself(array[0, ...])
    )


def refuse_overlap(destinations: list[NDArray[Any]], op: str) -> None:
    """Reads only addresses. Sorted by their lowest, few arrays need to be compared."""
    byte_bounds = getattr(np.lib, "array_utils", np).byte_bounds
    unfinished: list[tuple[int, NDArray[Any]]] = []
    for array in sorted((each for each in destinations if each.size), key=byte_bounds):
        low, high = byte_bounds(array)
        unfinished = [(end, other) for end, other in unfinished if end > low]
        if _overlaps_itself(array) or any(np.shares_memory(array, b) for _, b in unfinished):
            raise ValueError(f"{op}: expected destinations that do not overlap, got some that do")
        unfinished.append((high, array))


def write_back(destination: Any, key: Any, copy: Any) -> None:
    destination[key] = copy
