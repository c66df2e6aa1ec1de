"""Puts strida's servers in the place of xarray's methods, and takes them out again."""

import collections
import contextlib
import contextvars
import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any, Self

import xarray as xr

from strida.xarray import _members, _methods, _releases

_lock = threading.RLock()
_switches: list["Switch"] = []  # Those that are on.
_undo = contextlib.ExitStack()
# A server calls xarray too, and then means xarray's own methods.
_is_serving = contextvars.ContextVar("is_serving", default=False)


class Switch:
    """What `accelerate` returns. As a context manager, it is turned off at the end of the block.

    Attributes:
        served: How many calls strida has served, by names such as "DataArrayGroupBy.mean".
        passed_on: How many went to xarray.
    """

    def __init__(self) -> None:
        self.served: collections.Counter[str] = collections.Counter()
        self.passed_on: collections.Counter[str] = collections.Counter()

    def close(self) -> None:
        """Turns it off. Once no switch is on, xarray is as it was."""
        with _lock:
            if self in _switches:
                _switches.remove(self)
            if not _switches:
                _undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Switch(served={dict(self.served)}, passed_on={dict(self.passed_on)})"


def _serve(server: _methods.Server, /, *arguments: Any, **keywords: Any) -> Any:
    token = _is_serving.set(True)
    try:
        return server(*arguments, **keywords)
    except (TypeError, ValueError):  # xarray gives its own result, or its own error.
        return NotImplemented
    finally:
        _is_serving.reset(token)


def _counted(owner: Any, name: str, server: _methods.Server) -> Callable[..., Any]:
    original, label = getattr(owner, name), f"{owner.__name__}.{name}"

    @functools.wraps(original)
    def method(*arguments: Any, **keywords: Any) -> Any:
        if not _switches or _is_serving.get():
            return original(*arguments, **keywords)
        result = _serve(server, name, *arguments, **keywords)
        with _lock:
            for switch in _switches:
                (switch.passed_on if result is NotImplemented else switch.served)[label] += 1
        return original(*arguments, **keywords) if result is NotImplemented else result

    # pickle then finds it by its public name, which another process has too.
    method.__module__ = getattr(owner, "__module__", owner.__name__)
    method.__qualname__ = label if isinstance(owner, type) else name
    return method


def _replace(owner: Any, name: str, new: Any, undo: contextlib.ExitStack) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, new)


def _take_over(family: str, undo: contextlib.ExitStack) -> None:
    for owner, servers in _methods.FAMILIES[family]().items():
        for name, server in servers.items():
            _replace(owner, name, _counted(owner, name, server), undo)
    for owner, name, new in _members.replacements() if family == "groupby" else ():
        _replace(owner, name, new, undo)


@functools.cache
def _is_understood(family: str, release: str) -> bool:
    """Whatever goes wrong with an unknown release, it is a reason to leave that alone."""
    if _releases.is_tested(release):
        return True
    with contextlib.suppress(Exception), contextlib.ExitStack() as undo:
        expected = _releases.examples(family)
        _take_over(family, undo)
        return all(map(_releases.are_alike, _releases.examples(family), expected))
    return False


def _install() -> list[str]:
    """Gives the families of calls that are left alone."""
    left_alone = [each for each in _methods.FAMILIES if not _is_understood(each, xr.__version__)]
    for family in _methods.FAMILIES:
        if family not in left_alone:
            _take_over(family, _undo)
    return left_alone


def accelerate() -> Switch:
    """Makes xarray's own methods run on strida, in every thread, until the switch is closed.

    That covers reductions and quantiles, `weighted`, `groupby` and its arithmetic, `resample`,
    `rolling`, `coarsen`, `cov` and `corr`. Labels, attributes, result types and errors stay
    xarray's, and Dask arrays stay lazy. A call that strida cannot serve goes to xarray.

    A release of xarray outside the tested range is first tried on small examples. Where it
    gives other results than strida, it is left alone, with a RuntimeWarning.
    """
    switch = Switch()
    with _lock:
        _switches.append(switch)
        left_alone = _install() if len(_switches) == 1 else []
        switch.served.clear()  # of the examples
        switch.passed_on.clear()
    if left_alone:
        message = f"strida leaves {', '.join(left_alone)} to xarray {xr.__version__}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return switch
