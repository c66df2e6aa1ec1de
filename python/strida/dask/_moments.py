"""The partial results of variances and covariances, and how they are joined."""

import functools
from typing import Any, NamedTuple

import numpy as np

from strida.dask._call import Array
from strida.dask._folds import Reduction, State
from strida.dask._slices import SAFE_EXPONENT, Slices, common_unit, row_major, scaled, stacked


class _Moments(NamedTuple):
    """Of one variable or two, which lie along the leading axes. All is 0 without elements."""

    size: Array
    unit: Array  # of each variable
    mean: Array
    offset: Array  # What rounding took from a mean that dwarfs its spread.
    cov: Array  # The matrix of covariances, with the size as their divisor.

    @property
    def var(self) -> Array:
        return _diagonal(self.cov)

    def in_unit(self, unit: Array) -> "_Moments":
        change = self.unit - unit
        mean, offset = scaled(self.mean, change), scaled(self.offset, change)
        cov = scaled(self.cov, change[:, None] + change)
        return self._replace(unit=unit, mean=mean, offset=offset, cov=cov)


def _diagonal(matrix: Array) -> Array:
    return np.moveaxis(matrix.diagonal(), -1, 0)


def _measure(slices: Slices, variables: list[Array]) -> tuple[Array, Array, Array]:
    """The size, the means and the covariances."""
    size, mean, var = slices.reduce("moments", *variables, dtype=np.float64)
    means, cov = [mean], [[var]]
    return size, np.where(size, means, 0), np.where(size, cov, 0)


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
        size, mean, cov = _measure(slices, variables)
        square, limit = mean * mean + _diagonal(cov), 4.0**SAFE_EXPONENT
        is_unsafe = ~((1 / limit < square) & (square < limit)).all(0) & (size != 0)
        unit = np.stack(slices.units(is_unsafe, *variables))
        if unit.any():
            variables = list(map(slices.in_units, variables, unit))
            _, mean, cov = _measure(slices, variables)

        offset, var = np.zeros_like(mean), _diagonal(cov)
        # Equal elements have an exact mean, unless they are integers that float64 rounds.
        is_rounded = self._dwarfs(mean, var) & ((var > 0) | (np.abs(mean) >= 2.0**53))
        if is_rounded.any():
            anchors = map(slices.spread, np.where(is_rounded, mean, 0))
            _, rest, exact = _measure(slices, list(map(_deviations, variables, anchors)))
            offset, cov = np.where(is_rounded, rest, 0), np.where(is_rounded.any(0), exact, cov)
        return size, unit, mean, offset, cov

    def _joined(self, a: _Moments, b: _Moments) -> _Moments:
        """Chan's formula, in shares of the size. Equal means leave a variance of 0 at 0."""
        if a.unit.any() or b.unit.any():
            counts = stacked([(each.mean != 0) | (each.var != 0) for each in (a, b)])
            unit = common_unit(stacked([a.unit, b.unit]), counts)
            a, b = a.in_unit(unit), b.in_unit(unit)
        size = a.size + b.size
        mine, theirs = (each.size / np.where(size, size, 1) for each in (a, b))
        gap, rest = b.mean - a.mean, b.offset - a.offset
        step = theirs * gap
        mean = np.where(np.isfinite(gap), a.mean + step, mine * a.mean + theirs * b.mean)
        offset = a.offset + theirs * rest + (step - (mean - a.mean))
        within = mine * a.cov + theirs * b.cov
        is_rounded = self._dwarfs(mean, _diagonal(within) + mine * gap * step)
        gap = np.where(is_rounded, gap + rest, gap)
        return _Moments(size, a.unit, mean, offset, within + (mine * gap)[:, None] * (theirs * gap))

    def join(self, states: list[State], axis: int) -> State:
        return functools.reduce(self._joined, map(_Moments._make, states))

    def finish(self, state: State, name: str = "") -> Any:
        """The result of that name. By default it is the one that the operator is named for."""
        size, unit, mean, _, cov = state
        name = name or self.op
        statistic, variable = name.partition("_")[0], int(name.endswith("_y"))
        if statistic == "count":
            return size
        if statistic == "mean":
            return self.rounded(np.where(size, scaled(mean, unit)[variable], np.nan))
        correction = np.where(size > self.ddof, size / (size - self.ddof), np.nan)
        var, unit = cov[variable, variable] * correction, unit[variable]
        return self.rounded(scaled(np.sqrt(var), unit) if name == "std" else scaled(var, 2 * unit))
