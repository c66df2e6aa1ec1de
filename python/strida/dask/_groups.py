"""A reduction for each group. A partial result holds only the groups that it has met."""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

import strida
from strida.dask._call import Array
from strida.dask._folds import Reduction, State
from strida.dask._slices import Slices

# With a group for so many positions, strida's order of a sum is the same for any larger `size`.
_POSITIONS_PER_GROUP = 16
# A join of more numbers than this goes in batches. It bounds memory, and is not tuned.
_BATCH = 2**19


class _Piece(NamedTuple):
    """The state of some groups, whose numbers ascend."""

    groups: Array
    state: State


class _Pieces(NamedTuple):
    partial: list[_Piece]  # At least one, and no two with the same group.
    complete: list[tuple[Array, Array]]  # Groups that lay within one chunk, and their results.


@dataclasses.dataclass(frozen=True)
class Grouped:
    """The state is in pieces, so that a join copies only the groups that it must merge.

    `empty` is the result of a group with no elements.
    """

    reduction: Reduction
    size: int
    empty: Array

    @property
    def _axis(self) -> int:
        """From the end, since a state's arrays may have leading axes."""
        return self.reduction.axes[0] - self.empty.ndim

    def _at(self, groups: Any) -> tuple[Any, ...]:
        """Groups ascend. Neighbours become a slice, which copies nothing."""
        if (
            not isinstance(groups, slice)
            and len(groups)
            and len(groups) == groups[-1] + 1 - groups[0]
        ):
            groups = slice(groups[0], groups[-1] + 1)
        return (..., groups, *[slice(None)] * (-1 - self._axis))

    def _taken(self, state: State, groups: Array) -> State:
        """An array with one entry on the axis holds for all groups."""
        key = self._at(groups)
        return tuple(
            array if array.shape[self._axis] == 1 and groups.size else array[key] for array in state
        )

    def _kept(self, state: State, groups: Array) -> State:
        """The same, but no view holds on to much more memory than it shows."""
        pairs = zip(self._taken(state, groups), state, strict=True)
        return tuple(part.copy() if 2 * part.size < whole.size else part for part, whole in pairs)

    def _table(self, arrays: list[Array], size: int, fill: Any) -> Array:
        """Room for so many groups of any of the arrays."""
        shape = list(np.broadcast_shapes(*(array[self._at(slice(0))].shape for array in arrays)))
        shape[self._axis] = size
        return np.full(shape, fill, arrays[0].dtype)

    def part(
        self, x: Array, labels: Array, where: Any = None, totals: Any = None, **others: Array
    ) -> _Pieces:
        """`totals` has the number of positions that each group has in the whole array."""
        labels, size = np.broadcast_to(labels.reshape(-1), x.shape[self._axis]), self.size
        least = len(labels) // _POSITIONS_PER_GROUP + 1
        groups, is_complete = np.arange(size), np.zeros(size, bool)
        if size > least:
            counts = strida.group_reduce(labels, labels, size, "count")
            groups = np.flatnonzero(counts)
            is_complete = counts[groups] == (0 if totals is None else totals.ravel()[groups])
            labels = np.where(labels < 0, -1, ((counts > 0).cumsum() - 1).take(labels, mode="clip"))
            size = max(len(groups), least)
        slices = Slices(self.reduction.axes, self.reduction.skipna, where, labels, size)
        state = self.reduction.state_of(slices, x, **others)
        done, rest = np.flatnonzero(is_complete), np.flatnonzero(~is_complete)
        pieces = _Pieces([_Piece(groups[rest], self._kept(state, rest))], [])
        if done.size:
            pieces.complete.append((groups[done], self.reduction.finish(self._taken(state, done))))
        return pieces

    def _gathered(self, pieces: list[_Piece], wanted: Array) -> State:
        """The state of the wanted groups, with zeros for those that no piece has, or else ()."""
        parts = []
        for groups, state in pieces:
            start, stop = groups.searchsorted([wanted[0], wanted[-1] + 1])
            slots = wanted.searchsorted(groups[start:stop])
            if (found := np.flatnonzero(wanted[slots] == groups[start:stop])).size:
                parts.append((slots[found], self._taken(state, start + found)))
        if not parts or len(parts[0][0]) == len(wanted):
            return parts[0][1] if parts else ()
        fields = zip(*(piece.state for piece in pieces), strict=True)
        table = tuple(self._table(list(field), len(wanted), 0) for field in fields)
        for slots, state in parts:
            for target, array in zip(table, state, strict=True):
                target[self._at(slots)] = array
        return table

    def join(self, states: list[_Pieces], axis: int) -> _Pieces:
        pieces = [piece for state in states for piece in state.partial]
        is_shared = np.bincount(np.concatenate([p.groups for p in pieces]), None, self.size) > 1
        partial: list[_Piece] = []
        for groups, state in pieces:
            own = np.flatnonzero(~is_shared[groups])
            if own.size or not partial:
                partial.append(_Piece(groups[own], self._kept(state, own)))
        shared = np.flatnonzero(is_shared)
        numbers = sum(array.size for piece in pieces for array in piece.state)
        count = min(1 + numbers // _BATCH, len(states))
        # Where batches begin with the pieces, most need no table of their own.
        firsts = shared.searchsorted(
            [groups[0] for groups, _ in pieces if groups.size and count > 1]
        )
        for batch in np.split(shared, np.union1d(np.arange(count) * len(shared) // count, firsts)):
            if batch.size:
                tables = [
                    table for state in states if (table := self._gathered(state.partial, batch))
                ]
                partial.append(_Piece(batch, self.reduction.join(tables, axis)))
        return _Pieces(partial, [each for state in states for each in state.complete])

    def finish(self, pieces: _Pieces) -> Array:
        finished = ((groups, self.reduction.finish(state)) for groups, state in pieces.partial)
        result = None
        # The complete come last, since a chunk with few groups in all has a state for each.
        for groups, values in itertools.chain(finished, pieces.complete):
            result = self._table([values], self.size, self.empty) if result is None else result
            result[self._at(groups)] = values
        return np.asarray(result)
