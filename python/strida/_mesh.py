"""Indexing by the outer product of one index vector per axis."""

from __future__ import annotations

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, ArrayT, Index, Mode, Result


def mesh_take(
    x: ArrayLike,
    index: Index,
    *,
    batched: bool = False,
    mode: Mode = "raise",
    fill: complex = 0,
    out: Array | None = None,
) -> Result:
    """Gathers a selection: `mesh_take(x, {0: rows, 1: columns})` is `x[numpy.ix_(rows, columns)]`.

    Args:
        x: An array of any type. Axes that are not indexed are taken whole, and the rank is kept.
        index: Maps axes to index vectors: integer arrays, lists, ranges, slices or, in host memory,
            boolean masks.
        batched: Axis 0 is a batch of N, each vector has the shape [N, L], and item n uses row n.
            A range or a slice serves every item.
        mode: With "raise", a negative index wraps once and any other out of range is an IndexError
            (on CUDA, from `synchronize`). With "skip", any index outside [0, extent) is padding.
        fill: The value for padding. It must fit x's type.
        out: Where to write the result.
    """
    return run(_core.mesh_take, x, index, batched, mode, fill, out)


def mesh_set(
    x: ArrayT, index: Index, values: ArrayLike, *, batched: bool = False, mode: Mode = "raise"
) -> ArrayT:
    """Writes values to a selection of x, in place, and returns x.

    Of duplicates, the last in the row-major order of the values is kept. Padding is ignored, and
    after an error x is unchanged.

    Args:
        x: A writable array of any type.
        index: As for `mesh_take`, as are `batched` and `mode`.
        values: An array of x's type, a number or a list, which broadcasts to the selection's shape.
    """
    run(_core.mesh_set, x, index, values, batched, mode)
    return x


def mesh_add(
    x: ArrayT, index: Index, values: ArrayLike, *, batched: bool = False, mode: Mode = "raise"
) -> ArrayT:
    """Adds values to a selection of x, in place, and returns x.

    Duplicates are all added, in the row-major order of the values, as by `numpy.add.at`. 16-bit
    floats add in float32 and round once. The arguments are as for `mesh_set`.
    """
    run(_core.mesh_add, x, index, values, batched, mode)
    return x
