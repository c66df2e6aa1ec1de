"""Puts off the lists of the groups' members. xarray makes them in Python, and strida needs none."""

import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any


class _Deferred(Sequence[Any]):
    """The tuple that `make` gives when it is first needed."""

    def __init__(self, make: Callable[[], tuple[Any, ...]]) -> None:
        self._make = make

    @functools.cached_property
    def _items(self) -> tuple[Any, ...]:
        return self._make()

    def __getitem__(self, position: Any) -> Any:
        return self._items[position]

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return self._items == other

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._items,)


def _deferring(initialize: Callable[..., None]) -> Callable[..., None]:
    """A stand-in for `EncodedGroups.__init__`."""

    @functools.wraps(initialize)
    def replacement(
        self: Any, codes: Any, full_index: Any, group_indices: Any = None, *more: Any, **named: Any
    ) -> None:
        def members() -> Any:
            whole = object.__new__(type(self))
            initialize(whole, codes, full_index, None, self.unique_coord, self.coords)
            return whole.group_indices

        indices = _Deferred(members) if group_indices is None else group_indices
        initialize(self, codes, full_index, indices, *more, **named)

    return replacement


def replacements() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    """Each is an owner, the name of its function, and the stand-in."""
    encoded = importlib.import_module("xarray.groupers").EncodedGroups
    yield encoded, "__init__", _deferring(encoded.__init__)
    # For several keys, xarray makes the lists first.
    module, name = importlib.import_module("xarray.core.groupby"), "_codes_to_group_indices"
    make = getattr(module, name)
    yield module, name, lambda *arguments: _Deferred(functools.partial(make, *arguments))
