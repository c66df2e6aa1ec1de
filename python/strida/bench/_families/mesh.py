"""Jobs for the mesh operators."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import strida
from strida.bench._cases import Case
from strida.bench._job import Job, Peers, agrees, onnx_peer, rounding
from strida.bench._machine import Array, Buffer, Machine, widened

Vectors = list[tuple[int, Any]]


def _chain(select: Callable[[Any, int, Any], Any], x: Any, vectors: Vectors) -> Any:
    for axis, vector in vectors:
        x = select(x, axis, vector)
    return x


def _numpy_select(x: Array, axis: int, vector: Array) -> Array:
    return x.take(vector, axis)


def _key(shape: tuple[int, ...], vectors: Vectors) -> tuple[Any, ...]:
    """The advanced index for the outer product, with slices at both ends, where they are faster."""
    given = dict(vectors)
    span = range(min(given), max(given) + 1)
    product = np.ix_(*(given.get(axis, np.arange(shape[axis])) for axis in span))
    return (slice(None),) * span.start + product


def _torch_set_by_axis(x: Any, vectors: Vectors, values: Any) -> Any:
    (axis, vector), *rest = vectors
    if rest:
        values = _torch_set_by_axis(x.index_select(axis, vector), rest, values)
    return x.index_copy_(axis, vector, values)


def _torch_add_by_axis(x: Any, vectors: Vectors, values: Any) -> Any:
    (axis, vector), *rest = vectors
    if rest:
        spread = x.new_zeros((*x.shape[:axis], len(vector), *x.shape[axis + 1 :]))
        values = _torch_add_by_axis(spread, rest, values)
    return x.index_add_(axis, vector, values)


def _numpy_set(x: Array, key: tuple[Any, ...], values: Array) -> Array:
    x[key] = values
    return x


def _numpy_add(x: Array, vectors: Vectors, values: Array) -> Array:
    """Through flat positions, which add.at handles several times as fast as a tuple of indices."""
    given = dict(vectors)
    product = np.ix_(*(given.get(axis, np.arange(extent)) for axis, extent in enumerate(x.shape)))
    offsets = (
        part * (stride // x.itemsize) for part, stride in zip(product, x.strides, strict=True)
    )
    np.add.at(x.ravel("K"), functools.reduce(np.add, offsets).ravel(), values.ravel())
    return x


def _peers(op: str, machine: Machine, x: Buffer, index: dict[int, Buffer], values: Buffer) -> Peers:
    arrays = [(axis, vector.array) for axis, vector in index.items()]
    key = _key(x.array.shape, arrays)
    if torch := machine.torch:
        tensors = [(axis, vector.tensor) for axis, vector in index.items()]
        whole = _key(x.array.shape, [(0, np.arange(len(x.array))), *arrays])
        parts = tuple(machine.hold(part).tensor for part in whole)
        if op == "mesh_take":
            yield "torch index_select", lambda: _chain(torch.index_select, x.tensor, tensors)
            if len(index) > 1:
                yield "torch indexing", lambda: x.tensor[parts]
        else:
            adds = op == "mesh_add"
            by_axis = _torch_add_by_axis if adds else _torch_set_by_axis
            name = "index_add_" if adds else "index_copy_"
            yield f"torch {name}", lambda: by_axis(x.tensor, tensors, values.tensor)
            yield "torch index_put_", lambda: x.tensor.index_put_(parts, values.tensor, adds)
    if op == "mesh_take":
        yield "numpy take", lambda: _chain(_numpy_select, x.array, arrays)
        yield "numpy indexing", lambda: x.array[key]
        steps = [("Gather", [vector], {"axis": axis}) for axis, vector in arrays]
        yield from onnx_peer(machine, x.array, steps)
    elif op == "mesh_set":
        yield "numpy indexing", lambda: _numpy_set(x.array, key, values.array)
    else:
        yield "numpy add.at", lambda: _numpy_add(x.array, arrays, values.array)


def _draw_index(case: Case, machine: Machine, shape: tuple[int, ...]) -> dict[int, Buffer]:
    """The peers leave the outcome of duplicates open for mesh_set, so it gets none."""
    random = np.random.default_rng(1)
    return {
        axis % len(shape): machine.hold(random.choice(shape[axis], n, case.op != "mesh_set"))
        for axis, n in sorted(case.index)
    }


def prepare(case: Case, machine: Machine) -> Job:
    x = machine.inputs(case)[0]
    index = _draw_index(case, machine, x.array.shape)
    arrays = [(axis, vector.array) for axis, vector in index.items()]
    subject, vectors = x.subject, {axis: vector.subject for axis, vector in index.items()}
    selection = _chain(_numpy_select, x.array, arrays)
    if case.op == "mesh_take":
        return Job(
            lambda: strida.mesh_take(subject, vectors),
            _peers(case.op, machine, x, index, values=x),
            lambda result, _: agrees(machine.to_numpy(result), widened(selection)),
            "copy",
            selection.nbytes,
        )

    values = machine.hold(machine.values(case, selection.shape, start=12345))
    original = machine.hold(x.array)
    expected = widened(x.array).copy()
    if case.op == "mesh_set":
        _numpy_set(expected, _key(expected.shape, arrays), values.array)
    else:
        _numpy_add(expected, arrays, widened(values.array))
    expected = widened(expected.astype(x.array.dtype))

    def is_right(result: Any, slack: float) -> bool:
        # strida adds in the order of add.at; a peer may use another.
        return agrees(machine.to_numpy(result), expected, (slack - 1) * rounding(case.dtype) * 8)

    def reset() -> None:
        subject[...] = original.subject

    update, source = getattr(strida, case.op), values.subject
    peers = _peers(case.op, machine, x, index, values)
    return Job(
        lambda: update(subject, vectors, source), peers, is_right, "copy", selection.nbytes, reset
    )
