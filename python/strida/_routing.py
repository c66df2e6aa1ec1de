"""Sends each public call to the native module, and on from there if it needs more."""

import functools
from collections.abc import Callable
from sys import modules
from typing import Any, TypeVar, TypeVarTuple

from strida import _core

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


def run(operator: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """Runs a function of the native module.

    That does nothing and returns NotImplemented if the call needs a detour. torch.compile reads
    this function instead of running it, and must not reach the native one.
    """
    result: _Result
    if "torch._dynamo" in modules:
        try:
            is_compiling = modules["torch"].compiler.is_dynamo_compiling()
        except (AttributeError, KeyError):  # Another thread is importing PyTorch.
            is_compiling = False
        if is_compiling:
            result = _trace(operator, arguments)
            return result
    result = operator(*arguments)
    if result is NotImplemented:
        result = _detour(operator, arguments)
    return result


def _trace(operator: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    from strida.torch._calls import is_traceable, trace, untraced

    if is_traceable(operator.__name__, arguments):
        return trace(operator.__name__, arguments)
    return untraced(run, operator, *arguments)


@functools.cache
def _dispatcher() -> Callable[[str, tuple[Any, ...]], Any]:
    from strida.torch._calls import dispatch

    return dispatch


def _detour(operator: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Serves containers, times and arrays that go by blocks. What is left needs PyTorch: autograd
    is recording a tensor, a tracer is watching, or a tensor has no memory of its own."""
    op = operator.__name__
    has_container = _core.holds_container(arguments)
    first = arguments[0][0] if type(arguments[0]) is list and arguments[0] else arguments[0]
    if has_container or not hasattr(first, "requires_grad"):
        from strida import _blocks, _containers, _times

        call = dict(zip(_core.parameters[op], arguments, strict=False))
        if has_container:
            plain = _containers.unwrap(op, call)
            return _containers.rewrap(run(operator, *plain.values()), call)
        serve = _times.run if _times.lead(op, call) else _blocks.run
        if (result := serve(op, call)) is not NotImplemented:
            return result
    return _dispatcher()(op, arguments)
