"""Jobs for the reductions."""

from typing import Any

import numpy as np

import strida
from strida.bench._cases import Case
from strida.bench._job import Job, Peers, agrees, onnx_peer, rounding
from strida.bench._machine import Array, Machine, is_float, widened

_ONNX_NAMES = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "sum_squares": "ReduceSumSquare",
    "prod": "ReduceProd",
    "logsumexp": "ReduceLogSumExp",
    "min": "ReduceMin",
    "max": "ReduceMax",
    "argmin": "ArgMin",
    "argmax": "ArgMax",
}


def _torch_peers(op: str, torch: Any, x: Any, axes: tuple[int, ...], axis: Any) -> Peers:
    if op == "sum_squares":
        yield "torch square, sum", lambda: x.square().sum(axes)
        yield "torch vector_norm", lambda: torch.linalg.vector_norm(x, dim=axes).square()
        return
    if op == "logsumexp":
        yield "torch logsumexp", lambda: torch.logsumexp(x, axes)
        return
    name = {"min": "amin", "max": "amax"}.get(op, op)
    reduce = getattr(torch, name)
    if axis is None:
        yield f"torch {name}", lambda: reduce(x)
        return
    yield f"torch {name}", lambda: reduce(x, axis)
    if op.startswith("arg"):
        with_values = getattr(torch, op[3:])
        yield f"torch {op[3:]}", lambda: with_values(x, axis).indices
    if op == "sum" and x.ndim == 2 and len(axes) == 1 and x.is_floating_point():
        matrix = x.T if axes == (0,) else x
        ones = x.new_ones(matrix.shape[1])
        yield "torch mv", lambda: torch.mv(matrix, ones)


def _logsumexp(x: Array, axis: Any) -> Array:
    largest = x.max(axis, keepdims=True)
    return np.asarray(np.log(np.exp(x - largest).sum(axis)) + largest.squeeze(axis))


def _numpy_peers(op: str, x: Array, axes: tuple[int, ...], axis: Any) -> Peers:
    if op == "logsumexp":
        yield "numpy max, exp, sum", lambda: _logsumexp(widened(x), axis)
        return
    if op != "sum_squares":
        reduce = getattr(np.ndarray, op)
        yield f"numpy {op}", lambda: reduce(widened(x), axis)
    every: Any = list(range(x.ndim))
    kept: Any = [a for a in every if a not in axes]
    count = np.prod([x.shape[a] for a in axes])
    if op == "sum":
        yield "numpy einsum", lambda: np.einsum(widened(x), every, kept)
    elif op == "mean":
        yield "numpy einsum", lambda: np.einsum(widened(x), every, kept) / np.float32(count)
    elif op == "sum_squares":
        yield "numpy einsum", lambda: np.einsum(wide := widened(x), every, wide, every, kept)


def _answer(case: Case, x: Array, axis: Any) -> tuple[Array, Array | float]:
    """The right result, and its tolerance."""
    if case.op in ("min", "max", "argmin", "argmax"):
        return np.asarray(getattr(x, case.op)(axis)), 0
    if case.op == "logsumexp":
        exact = _logsumexp(x.astype(np.float64), axis)
        return exact, (4e-6 + rounding(case.dtype)) * np.maximum(np.abs(exact), 1)
    wide = np.float64 if is_float(x.dtype) or case.op == "mean" else np.int64
    terms = np.square(x, dtype=wide) if case.op == "sum_squares" else x
    reduce = getattr(np, case.op.removesuffix("_squares"))
    expected = np.asarray(reduce(terms, axis, dtype=wide))
    magnitude = reduce(np.abs(terms), axis, dtype=np.float64)
    if case.op == "prod":  # every factor adds an error of its own
        magnitude = magnitude * np.sqrt(x.size / expected.size)
    if case.dtype == "float16":
        expected = expected.astype(np.float16).astype(wide)  # it may overflow
    return expected, 1e-5 * magnitude + rounding(case.dtype) * np.abs(expected)


def prepare(case: Case, machine: Machine) -> Job:
    x = machine.inputs(case)[0]
    subject, rank = x.subject, x.array.ndim
    axis = case.axis[0] if len(case.axis) == 1 else case.axis or None
    axes = tuple(a % rank for a in case.axis or range(rank))
    expected, tolerance = _answer(case, widened(x.array), axis)

    def peers() -> Peers:
        if machine.torch:
            yield from _torch_peers(case.op, machine.torch, x.tensor, axes, axis)
        yield from _numpy_peers(case.op, x.array, axes, axis)
        name = _ONNX_NAMES[case.op]
        if not case.op.startswith("arg"):
            yield from onnx_peer(machine, x.array, [(name, [np.array(axes)], {"keepdims": 0})])
        elif axis is not None:
            yield from onnx_peer(machine, x.array, [(name, [], {"axis": axis, "keepdims": 0})])

    def is_right(result: Any, slack: float) -> bool:
        return agrees(machine.to_numpy(result), expected, slack * tolerance)

    reduce = getattr(strida, case.op)
    return Job(lambda: reduce(subject, axis), peers(), is_right, "read", x.array.nbytes)
