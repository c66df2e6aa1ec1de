"""Jobs for topk and kth_value."""

from typing import Any

import numpy as np

import strida
from strida.bench._cases import Case
from strida.bench._job import Job, Peers, agrees, onnx_peer
from strida.bench._machine import Array, Buffer, Machine, widened

# Up to this length, sorting a whole row may beat partitioning it.
_SORTABLE_LENGTH = 8192


def _numpy_topk(x: Array, k: int, axis: int, *, partition: bool) -> tuple[Array, Array]:
    rows = np.moveaxis(widened(x), axis, -1)
    if partition:
        indices = np.argpartition(rows, -k)[..., -k:]
        order = np.argsort(np.take_along_axis(rows, indices, -1))[..., ::-1]
        indices = np.take_along_axis(indices, order, -1)
    else:
        indices = np.argsort(rows)[..., : -k - 1 : -1]
    values = np.take_along_axis(rows, indices, -1)
    return np.moveaxis(values, -1, axis), np.moveaxis(indices, -1, axis)


def _peers(case: Case, machine: Machine, x: Buffer, k: int, axis: int) -> Peers:
    array, tensor, torch = x.array, x.tensor, machine.torch
    if case.op == "kth_value":
        if torch:
            yield "torch kthvalue", lambda: torch.kthvalue(tensor, k, axis).values
        yield "numpy partition", lambda: np.partition(widened(array), k - 1, axis).take(k - 1, axis)
        return
    if torch:
        yield "torch topk", lambda: torch.topk(tensor, k, axis).values
    yield "numpy argpartition", lambda: _numpy_topk(array, k, axis, partition=True)[0]
    if array.shape[axis] <= _SORTABLE_LENGTH:
        yield "numpy argsort", lambda: _numpy_topk(array, k, axis, partition=False)[0]
    yield from onnx_peer(machine, array, [("TopK", [np.array([k])], {"axis": axis})])


def are_first_indices(rows: Array, values: Array, indices: Array) -> bool:
    """Given the right values: do the indices point to them, and take the first among equals?"""
    if not agrees(np.take_along_axis(rows, indices, -1), values):
        return False
    if "float" in rows.dtype.name:  # the data holds no +inf
        rows, values = (np.where(np.isnan(array), np.inf, array) for array in (rows, values))
    ties_ascend = (values[..., 1:] != values[..., :-1]) | (indices[..., 1:] > indices[..., :-1])
    last = values[..., -1:]
    passed = (rows == last) & (np.arange(rows.shape[-1], dtype=np.uint32) <= indices[..., -1:])
    return bool(ties_ascend.all() and np.array_equal(passed.sum(-1), (values == last).sum(-1)))


def prepare(case: Case, machine: Machine) -> Job:
    x = machine.inputs(case)[0]
    subject = x.subject
    axis = case.axis[0] if case.axis else -1
    rows = np.moveaxis(widened(x.array), axis, -1)
    k = min(case.k, rows.shape[-1])
    if case.op == "topk":
        best = np.sort(np.partition(rows, -k)[..., -k:])[..., ::-1]
        expected = np.moveaxis(best, -1, axis)
    else:
        expected = np.partition(rows, k - 1)[..., k - 1]

    def is_right(result: Any, _slack: float) -> bool:
        if not isinstance(result, strida.TopK):
            return agrees(machine.to_numpy(result), expected)
        values, indices = (np.moveaxis(machine.to_numpy(part), axis, -1) for part in result)
        return agrees(values, best) and are_first_indices(rows, values, indices)

    select = getattr(strida, case.op)
    peers = _peers(case, machine, x, k, axis)
    return Job(lambda: select(subject, k, axis), peers, is_right, "read", x.array.nbytes)
