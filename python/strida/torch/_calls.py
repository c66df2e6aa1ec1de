"""Where a public call goes when the native module cannot serve it directly.

Each family has a table, ROWS, of the operators that serve its public functions. A function that
takes more than converting its arguments is in the family's CALLS. Both take the arguments that
strida._routing.run was given.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from strida import _arrays, _core, _masked
from strida.torch import (
    _groups,
    _lists,
    _mesh,
    _pairs,
    _penalties,
    _reductions,
    _selection,
    _statistics,
    _tokens,
    _windows,
)
from strida.torch._arguments import NUMBERS, InvalidArgumentError
from strida.torch._conversions import call_by_name

_FAMILIES = _reductions, _statistics, _groups, _pairs, _selection, _tokens, _windows
_ROWS = {op: rows for family in _FAMILIES for op, rows in family.ROWS.items()}
_CALLS = {**_selection.CALLS, **_mesh.CALLS, **_lists.CALLS, **_penalties.CALLS}
_LEADERS = _lists.LEADERS
_PLAIN = (Tensor, str, *NUMBERS)
_StandIn = type("Tensor", (np.ndarray,), {"__module__": "torch"})  # Errors give its name.


@torch.compiler.disable  # type: ignore[untyped-decorator]
def untraced(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_container(cls: type) -> bool:
    return _masked.is_container(cls)


def _holds_container(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return any(map(_holds_container, value.values() if isinstance(value, dict) else value))
    return value is not None and not isinstance(value, _PLAIN) and _is_container(type(value))


def _has_tensor_first(op: str, arguments: tuple[Any, ...]) -> bool:
    return isinstance(_LEADERS[op](arguments) if op in _LEADERS else arguments[0], Tensor)


def is_traceable(op: str, arguments: tuple[Any, ...]) -> bool:
    """torch.compile would read a masked array as a plain one."""
    return _has_tensor_first(op, arguments) and not _holds_container(arguments)


def _stand_in(value: Any) -> Any:
    """The argument, with a NumPy array of the same type and layout in place of each tensor."""
    if isinstance(value, dict):
        return {key: _stand_in(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_stand_in, value))
    if isinstance(value, torch.SymInt):
        return int(value)
    if not isinstance(value, Tensor):
        return value
    dtype = _arrays.numpy_dtype(_arrays.dtype_name(value.dtype))
    shape, strides = [int(n) for n in value.shape], [int(s) for s in value.stride()]
    reach = sum(max(n - 1, 0) * s for n, s in zip(shape, strides, strict=True))
    memory = np.zeros(reach + 1, dtype)  # Pages that are never touched cost nothing.
    array = _StandIn(shape, dtype, memory, strides=[s * dtype.itemsize for s in strides])
    if dtype.kind == "b":  # A mask's contents decide shapes.
        with contextlib.suppress(RuntimeError):
            array[...] = value.numpy()
    return array


def _direct_error(op: str, arguments: tuple[Any, ...]) -> Exception | None:
    """What the native module says of these arguments, so that errors are worded in one place."""
    try:
        stand_ins = _stand_in(arguments)
    except (MemoryError, RuntimeError, TypeError, ValueError):  # NumPy cannot mimic some tensor.
        return None
    try:
        getattr(_core, op)(*stand_ins)
    except (TypeError, ValueError) as error:
        return error
    return None


def trace(op: str, arguments: tuple[Any, ...]) -> Any:
    """torch.compile reads this. After an error it makes the call directly, unless it may not."""
    return _CALLS[op](*arguments) if op in _CALLS else call_by_name(op, _ROWS[op], arguments)


def dispatch(op: str, arguments: tuple[Any, ...]) -> Any:
    if not _has_tensor_first(op, arguments):
        raise TypeError(
            f"{op}: expected a tensor as the first array, since another one requires grad or is "
            "being traced, and only a tensor can carry that on; or use detach()"
        )
    try:
        return trace(op, arguments)
    except InvalidArgumentError as error:
        raise _direct_error(op, arguments) or ValueError(f"{op}: {error}") from None
