"""The slices of one chunk, and the scaling that keeps their partial results within range.

A partial result of floats is a float64 value and a "unit": it stands for value * 2**unit. The unit
is 0 unless the value would have left the range.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

import strida
from strida.dask._call import Array

# Within 2 to this power and its inverse, no sum of squares or products leaves float64's range.
SAFE_EXPONENT = 256
Unit = np.int16


def row_major(x: Array) -> Array:
    """The order of a sum follows the strides, which a move between workers may change."""
    return x if x.flags.c_contiguous else strida.flatten([x]).reshape(x.shape)


def stacked(arrays: Sequence[Array]) -> Array:
    return np.stack(np.broadcast_arrays(*arrays))


def no_unit(value: Array) -> Array:
    return np.zeros((1,) * value.ndim, Unit)


def scaled(x: Array, unit: Array) -> Any:
    """x * 2**unit, for complex numbers too."""
    if not unit.any():
        return x
    if x.dtype.kind != "c":
        return np.ldexp(x, unit)
    return np.ldexp(np.stack([x.real, x.imag], -1), unit[..., None]).view(complex)[..., 0]


def common_unit(units: Array, counts: Array) -> Any:
    """The largest along axis 0 of the units that count. That of a zero does not."""
    largest = strida.max(np.broadcast_to(units, counts.shape), 0, where=counts)
    return np.where(counts.any(0), largest, 0).astype(Unit)


@dataclasses.dataclass(frozen=True)
class Slices:
    """Says which elements of a chunk go into which result. Results keep the reduced axes.

    With `labels`, the one axis gets `size` groups.
    """

    axes: tuple[int, ...]
    skipna: bool = False
    where: Array | None = None
    labels: Array | None = None
    size: int = 0

    def reduce(self, op: Any, *arrays: Array, **options: Any) -> Any:
        options |= {"where": self.where} | ({} if op == "count" else {"skipna": self.skipna})
        if self.labels is None:
            return getattr(strida, op)(*arrays, self.axes, keepdims=True, **options)
        return strida.group_reduce(arrays[0], self.labels, self.size, op, self.axes[0], **options)

    def spread(self, results: Array) -> Array:
        """Gives each element the result of its slice, in an array that broadcasts to the chunk."""
        return (
            results if self.labels is None else results.take(self.labels, self.axes[0], mode="clip")
        )

    def within(self, mask: Array) -> "Slices":
        return dataclasses.replace(self, where=mask if self.where is None else self.where & mask)

    def present_in(self, *arrays: Array) -> "Slices":
        """The same elements, for reducing another array: the NaNs that are skipped are masked."""
        slices = dataclasses.replace(self, skipna=False)
        for x in arrays if self.skipna else ():
            slices = slices.within(x == x)
        return slices

    def lengths(self, x: Array) -> Any:
        """How many elements of each slice are not masked. It broadcasts to the results."""
        where = np.array(True) if self.where is None else self.where
        shape = tuple(n if axis in self.axes else 1 for axis, n in enumerate(x.shape))
        mask = np.broadcast_to(where, np.broadcast_shapes(where.shape, shape))
        return dataclasses.replace(self, where=None, skipna=False).reduce("sum", mask)

    def counts(self, x: Array) -> Any:
        """How many elements of each slice are present. It broadcasts to the results."""
        if self.skipna and x.dtype.kind != "c":
            return self.reduce("count", x)
        return self.present_in(x).lengths(x)

    def units(self, wanted: Array, *arrays: Array) -> list[Any]:
        """For each array, the units that bring the wanted slices within the safe exponent."""
        if not (wanted.any() and any(x.size and x.real.dtype.type is np.float64 for x in arrays)):
            return [no_unit(wanted)] * len(arrays)
        present = self.present_in(*arrays) if len(arrays) > 1 else self
        exponents = [np.frexp(present._peaks(x))[1] * wanted for x in arrays]
        return [(e - np.clip(e, -SAFE_EXPONENT, SAFE_EXPONENT)).astype(Unit) for e in exponents]

    def _peaks(self, x: Array) -> Any:
        parts = [x.real, x.imag] if x.dtype.kind == "c" else [x]
        ends = [self.reduce(op, part) for op in ("min", "max") for part in parts]
        return np.abs(np.array(ends, np.float64)).max(0)

    def in_units(self, x: Array, units: Array) -> Any:
        return scaled(x, -self.spread(units)) if units.any() else x
