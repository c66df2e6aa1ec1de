"""The partial results of sums, products and extremes, and how they are joined."""

import abc
import dataclasses
from typing import Any, TypeAlias

import numpy as np

import strida
from strida.dask._call import Array
from strida.dask._slices import Slices, common_unit, no_unit, row_major, scaled, stacked

# Arrays whose last axes broadcast to the result. Zeros stand for no elements, except in a product.
State: TypeAlias = tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class Reduction(abc.ABC):
    """`dtype` is the result's."""

    op: str
    axes: tuple[int, ...]
    dtype: np.dtype[Any]
    skipna: bool
    ddof: float

    def part(self, where: Array | None = None, **arrays: Array) -> State:
        return self.state_of(Slices(self.axes, self.skipna, where), **arrays)

    @abc.abstractmethod
    def state_of(self, slices: Slices, x: Array, **others: Array) -> State: ...

    @abc.abstractmethod
    def join(self, states: list[State], axis: int) -> State: ...

    @abc.abstractmethod
    def finish(self, state: State) -> Any: ...

    def rounded(self, value: Array) -> Any:
        """Rounds as strida does, by a sum over no axes."""
        return strida.sum(value, (), dtype=self.dtype)

    @property
    def wide(self) -> Any:
        """The type of partial results. Integers wrap alike in any order, so they keep theirs."""
        kind = self.dtype.kind
        return self.dtype if kind in "iu" else np.complex128 if kind == "c" else np.float64


def total(slices: Slices, dtype: Any, floor: Any = 0, **factors: Array) -> State:
    """The sums of x, or of x times `weights`, and their units.

    A sum that overflows, or stays below `floor`, is taken again from scaled elements.
    """
    x, *_ = arrays = np.broadcast_arrays(*factors.values())
    weights = dict(zip(list(factors)[1:], arrays[1:], strict=True))
    value = slices.reduce("sum", x, dtype=dtype, **weights)
    is_lost = ~np.isfinite(value)
    units = slices.units(is_lost | (np.abs(value) < floor) if weights else is_lost, *arrays)
    if any(unit.any() for unit in units):
        x, *rest = map(slices.in_units, arrays, units)
        value = slices.reduce("sum", x, dtype=dtype, **dict(zip(weights, rest, strict=True)))
    return value, sum(units)


def _added(values: list[Array]) -> Any:
    """By halves, as `total` would add them if they were stacked."""
    return values[0] if len(values) == 1 else _added(values[::2]) + _added(values[1::2])


def joined_total(states: list[State]) -> State:
    if not any(unit.any() for _, unit in states):
        value = _added([value for value, _ in states])
        if np.isfinite(value).all():
            return value, no_unit(value)
    values, units = map(stacked, zip(*states, strict=True))
    common = common_unit(units, values != 0) if units.any() else units[0]
    value, unit = total(Slices((0,)), values.dtype, x=scaled(values, units - common))
    return value[0], unit[0] + common


def total_weight(slices: Slices, x: Array, weights: Array) -> State:
    """Of the elements that are present."""
    return total(slices.present_in(x), np.float64, x=np.broadcast_to(weights, x.shape))


class Sum(Reduction):
    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        return total(slices, self.wide, x=row_major(x), **others)

    def join(self, states: list[State], axis: int) -> State:
        return joined_total(states)

    def finish(self, state: State) -> Any:
        return self.rounded(scaled(*state))


class Mean(Reduction):
    """The state is the sum, and the number or the weight of the elements in it, with units."""

    # A sum above this has lost no digit to products that were too small for float64.
    _FLOOR = 2.0**-900

    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        if not others:
            counts = slices.counts(x)
            return *total(slices, self.wide, x=row_major(x)), counts, no_unit(counts)
        divisor = total_weight(slices, x, row_major(others["weights"]))
        floor = self._FLOOR * (divisor[0] != 0)
        return *total(slices, self.wide, floor, x=row_major(x), **others), *divisor

    def join(self, states: list[State], axis: int) -> State:
        return joined_total([s[:2] for s in states]) + joined_total([s[2:] for s in states])

    def finish(self, state: State) -> Any:
        value, unit, divisor, divisor_unit = map(np.asarray, state)
        parts = value[..., None].view(np.float64)  # A complex number is divided part by part.
        if divisor.dtype.kind == "f":  # Weights may cancel where the sum is not 0.
            divisor = np.where(divisor, divisor, np.nan)
        parts = parts / divisor[..., None]
        return self.rounded(scaled(parts.view(value.dtype)[..., 0], unit - divisor_unit))


class Repeated(Reduction):
    """A reduction whose partial results need no unit, and are joined by one more reduction."""

    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        if self.op == "count":
            return (slices.reduce("count", x),)
        return (slices.reduce(self.op, row_major(x), dtype=self.wide),)

    def join(self, states: list[State], axis: int) -> State:
        op = "sum" if self.op in ("count", "sum_squares") else self.op
        return (getattr(strida, op)(stacked([value for (value,) in states]), 0, dtype=self.wide),)

    def finish(self, state: State) -> Any:
        return self.rounded(*state)


class Product(Reduction):
    """Of floats. The state is a fraction and its unit."""

    # So many fractions, each at least a half, cannot vanish in float64.
    _RUN = 512

    def _of_rows(self, rows: Array) -> State:
        unit = np.zeros(rows.shape[:-1], np.int64)
        while True:
            fractions, exponents = np.frexp(rows)
            unit = unit + exponents.sum(-1)
            if rows.shape[-1] == 1:
                return fractions[..., 0], unit
            rows = np.multiply.reduceat(fractions, range(0, rows.shape[-1], self._RUN), -1)

    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        product = slices.reduce("prod", row_major(x), dtype=np.float64)
        if (np.isinf(product) | (np.abs(product) < np.finfo(np.float64).tiny)).any():
            factors = dataclasses.replace(slices, axes=()).reduce("prod", x, dtype=np.float64)
            rows = np.moveaxis(factors, self.axes, range(-len(self.axes), 0))
            return self._of_rows(rows.reshape(*product.shape, -1))
        return self._of_rows(product[..., None])

    def join(self, states: list[State], axis: int) -> State:
        fractions, units = zip(*states, strict=True)
        fraction, unit = self._of_rows(np.stack(fractions, -1))
        return fraction, unit + sum(units)

    def finish(self, state: State) -> Any:
        return self.rounded(np.ldexp(*state))


class Extreme(Reduction):
    """The state is the extreme, and whether it stands for any elements."""

    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        if x.size == 0 and slices.labels is None:  # Only a masked call takes an empty axis.
            slices = dataclasses.replace(slices, where=np.array(True))
        return slices.reduce(self.op, x), slices.lengths(x) > 0

    def join(self, states: list[State], axis: int) -> State:
        extremes, flags = map(stacked, zip(*states, strict=True))
        return getattr(strida, self.op)(extremes, 0, where=flags, skipna=self.skipna), flags.any(0)

    def finish(self, state: State) -> Any:
        return state[0]
