"""The partial results of variances and covariances, and how they are joined."""

import functools
from typing import Any, NamedTuple

import numpy as np

from strida.dask._call import Array
from strida.dask._folds import Reduction, State, total_weight
from strida.dask._slices import (
    SAFE_EXPONENT,
    Slices,
    common_unit,
    no_unit,
    row_major,
    scaled,
    stacked,
)


class _Moments(NamedTuple):
    """Of one variable or two, which lie along the leading axes. All is 0 without elements."""

    size: Array  # The number of elements, or their weight.
    size_unit: Array
    unit: Array  # Of each variable.
    mean: Array
    offset: Array  # What rounding took from a mean that dwarfs its spread.
    cov: Array  # The matrix of covariances, with the size as their divisor.

    def in_units(self, size_unit: Array, unit: Array) -> "_Moments":
        size, change = scaled(self.size, self.size_unit - size_unit), self.unit - unit
        mean, offset = scaled(self.mean, change), scaled(self.offset, change)
        cov = scaled(self.cov, change[:, None] + change)
        return _Moments(size, size_unit, unit, mean, offset, cov)


def _variances(cov: Array) -> Array:
    return np.moveaxis(cov.diagonal(), -1, 0)


def _measure(slices: Slices, variables: list[Array], **weights: Array) -> State:
    """The size and its unit, the means, and the covariances."""
    x, nothing = variables[0], 0
    if len(variables) == 2:
        size, *means, var_x, var_y, cov = slices.reduce("comoments", *variables)
        matrix = [[var_x, cov], [cov, var_y]]
        return size, no_unit(size), np.where(size, means, 0), np.where(size, matrix, 0)
    if not weights and slices.labels is None:
        size, mean, var = slices.reduce("moments", x, dtype=np.float64)
        return size, no_unit(size), np.where(size, [mean], 0), np.where(size, [[var]], 0)
    mean, var = (slices.reduce(op, x, dtype=np.float64, **weights) for op in ("mean", "var"))
    if (var == 0).any():  # A sum of equal elements is rounded, and their mean must not be.
        mean = np.where(var == 0, slices.reduce("max", x), mean)
    if weights:
        size, unit = total_weight(slices, x, **weights)
        size, exponent = np.frexp(size)
        unit = unit + exponent.astype(unit.dtype)
        if not size.all():  # A NaN spoils the result even with a weight of 0.
            nothing = slices.reduce("sum", x, dtype=np.float64, **weights)
    else:
        size, unit = slices.counts(x), no_unit(mean)
    return size, unit, np.where(size, [mean], nothing), np.where(size, [[var]], nothing)


def _deviations(x: Array, mean: Array) -> Any:
    if x.dtype.kind in "iu" and x.itemsize == 8:  # Float64 holds each of the two parts exactly.
        low = x & x.dtype.type(2047)
        return ((x - low) - mean) + low
    return np.subtract(x, mean, dtype=np.float64)


class Moments(Reduction):
    def _dwarfs(self, mean: Array, var: Array) -> Any:
        """Whether the rounding of a mean, which enters the gaps between means, would show."""
        return np.abs(mean) > (2.0**10 if self.dtype.itemsize == 8 else 2.0**27) * np.sqrt(var)

    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        variables = [row_major(x)]
        if (y := others.pop("y", None)) is not None:
            # One float64 variable makes all results float64.
            y = row_major(y if y.itemsize == 8 else y.astype(np.float64))
            variables = list(np.broadcast_arrays(*variables, y))
        size, size_unit, mean, cov = _measure(slices, variables, **others)

        square, limit = mean * mean + _variances(cov), 4.0**SAFE_EXPONENT
        is_unsafe = ~((1 / limit < square) & (square < limit)).all(0) & (size != 0)
        unit = stacked(slices.units(is_unsafe, *variables))
        if unit.any():
            variables = list(map(slices.in_units, variables, unit))
            *_, mean, cov = _measure(slices, variables, **others)

        offset, var = np.zeros_like(mean), _variances(cov)
        # Equal elements have an exact mean, unless they are integers that float64 rounds.
        is_rounded = self._dwarfs(mean, var) & ((var > 0) | (np.abs(mean) >= 2.0**53))
        if is_rounded.any():
            anchors = map(slices.spread, np.where(is_rounded, mean, 0))
            *_, rest, _ = _measure(slices, list(map(_deviations, variables, anchors)), **others)
            offset = np.where(is_rounded, rest, 0)
        return size, size_unit, unit, mean, offset, cov

    def _joined(self, a: _Moments, b: _Moments) -> _Moments:
        """Chan's formula, in shares of the size. Equal means leave a variance of 0 at 0."""
        if any(each.unit.any() or each.size_unit.any() for each in (a, b)):
            sizes = [each.size != 0 for each in (a, b)]
            values = [(each.mean != 0) | (_variances(each.cov) != 0) for each in (a, b)]
            size_unit = common_unit(stacked([a.size_unit, b.size_unit]), stacked(sizes))
            unit = common_unit(stacked([a.unit, b.unit]), stacked(values))
            a, b = a.in_units(size_unit, unit), b.in_units(size_unit, unit)
        size = a.size + b.size
        mine, theirs = (each.size / np.where(size, size, 1) for each in (a, b))
        gap, rest = b.mean - a.mean, b.offset - a.offset
        step = theirs * gap
        mean = np.where(np.isfinite(gap), a.mean + step, mine * a.mean + theirs * b.mean)
        offset = a.offset + theirs * rest + (step - (mean - a.mean))
        within = mine * a.cov + theirs * b.cov
        is_rounded = self._dwarfs(mean, _variances(within) + mine * gap * step)
        gap = np.where(is_rounded, gap + rest, gap)
        cov = within + (mine * gap)[:, None] * (theirs * gap)
        return a._replace(size=size, mean=mean, offset=offset, cov=cov)

    def join(self, states: list[State], axis: int) -> State:
        return functools.reduce(self._joined, map(_Moments._make, states))

    def finish(self, state: State, name: str = "") -> Any:
        """The result of that name. By default it is the one that the operator is named for."""
        size, _, unit, mean, _, cov = state
        statistic, _, variable = (name or self.op).partition("_")
        row = int(variable == "y")
        if statistic == "count":
            return size
        if statistic == "mean":
            return self.rounded(np.where(size, scaled(mean, unit)[row], np.nan))
        if statistic == "corr":
            # One root gives exactly 1 for x with itself. The fractions' product stays in range.
            fractions, exponents = np.frexp(_variances(cov))
            half, odd = np.divmod(exponents.sum(0), 2)
            spread = np.ldexp(np.sqrt(np.ldexp(fractions.prod(0), odd)), half)
            return self.rounded(np.clip(cov[0, 1] / np.where(spread, spread, np.nan), -1, 1))
        column = 1 if statistic == "cov" else row
        correction = np.where(np.abs(size) > self.ddof, size / (size - self.ddof), np.nan)
        value = cov[row, column] * correction
        if statistic == "std":
            return self.rounded(scaled(np.sqrt(value), unit[row]))
        return self.rounded(scaled(value, unit[row] + unit[column]))


class WeightedMoments(Moments):
    """Weights that cancel leave no mean, so each sign has moments of its own until the end."""

    _FIELDS = len(_Moments._fields)

    def state_of(self, slices: Slices, x: Array, **others: Array) -> State:
        weights = row_major(others["weights"])
        if not weights.all():  # Under a weight of 0, only a NaN or an infinity shows.
            slices = slices.within((weights != 0) | ~np.isfinite(x))
        is_negative, weights = weights < 0, np.broadcast_to(weights, x.shape)
        if is_negative.any():
            positive = super().state_of(slices.within(~is_negative), x, weights=weights)
            return positive + super().state_of(slices.within(is_negative), x, weights=weights)
        positive = super().state_of(slices, x, weights=weights)
        return positive + tuple(np.zeros((1,) * each.ndim, each.dtype) for each in positive)

    def join(self, states: list[State], axis: int) -> State:
        positive = super().join([state[: self._FIELDS] for state in states], axis)
        return positive + super().join([state[self._FIELDS :] for state in states], axis)

    def finish(self, state: State, name: str = "") -> Any:
        return super().finish(super().join([state[: self._FIELDS], state[self._FIELDS :]], 0))
