"""Jobs for the operators on lists."""

import math
from typing import Any

import numpy as np

import strida
from strida.bench._cases import Case
from strida.bench._job import Job, Peers, agrees, onnx_peer, rounding
from strida.bench._machine import Array, Buffer, Machine, widened

# It keeps the magnitudes over any number of calls, and no library can skip it as it might skip 1.
_SCALE = -1.0


def _joined(arrays: list[Array], order: Any = "C") -> Array:
    return np.concatenate([widened(array).ravel(order) for array in arrays])


def _check(machine: Machine, inputs: list[Buffer], size: int) -> Job:
    subjects = [buffer.subject for buffer in inputs]
    originals = [machine.hold(buffer.array) for buffer in inputs]
    before = _joined([buffer.array for buffer in inputs])
    is_finite = np.isfinite(before)
    expected = np.where(is_finite, before * _SCALE, before)

    def with_torch(found: Any, scale: Any) -> Any:
        machine.torch._amp_foreach_non_finite_check_and_unscale_(subjects, found.zero_(), scale)
        return found

    def with_numpy() -> bool:
        scaled = (np.multiply(buffer.array, _SCALE, out=buffer.array) for buffer in inputs)
        return sum(not np.isfinite(array).all() for array in scaled) > 0

    def peers() -> Peers:
        if machine.torch:
            found, scale = (machine.hold(np.array(v, np.float32)).tensor for v in (0, _SCALE))
            yield "torch _amp_foreach", lambda: with_torch(found, scale)
        yield "numpy isfinite", with_numpy

    def is_right(flag: Any, _slack: float) -> bool:
        after = _joined([machine.to_numpy(subject) for subject in subjects])
        return bool(flag) != is_finite.all() and agrees(after, expected)

    def reset() -> None:
        for subject, original in zip(subjects, originals, strict=True):
            subject[...] = original.subject

    def call() -> Any:
        return strida.check_non_finite(subjects, scale=_SCALE)

    return Job(call, peers(), is_right, "update", size, reset)


def _norm(case: Case, machine: Machine, inputs: list[Buffer], size: int) -> Job:
    subjects = [buffer.subject for buffer in inputs]
    arrays = [buffer.array for buffer in inputs]
    expected = np.asarray(np.sqrt(np.square(_joined(arrays), dtype=np.float64).sum()))

    def peers() -> Peers:
        if torch := machine.torch:
            yield "torch _foreach_norm", lambda: torch.stack(torch._foreach_norm(subjects)).norm()
        flat = [array.ravel("K") for array in arrays]
        yield "numpy einsum", lambda: math.sqrt(sum(np.einsum("i,i", a, a) for a in flat))

    def is_right(norm: Any, slack: float) -> bool:
        relative = 1e-6 if slack == 1 else max(1e-3, rounding(case.dtype))
        return agrees(machine.to_numpy(norm), expected, relative * expected)

    return Job(lambda: strida.global_norm(subjects), peers(), is_right, "read", size)


def _flatten_peers(case: Case, machine: Machine, inputs: list[Buffer], out: Buffer) -> Peers:
    """Each peer gets its views made beforehand, as a training loop would keep them."""
    walked = [
        buffer.permuted(tuple(reversed(range(buffer.array.ndim))) if case.order == "F" else ())
        for buffer in inputs
    ]
    arrays = [buffer.array for buffer in walked]
    ends = np.cumsum([array.size for array in arrays])
    is_dense = all(array.flags.c_contiguous for array in arrays)

    def pieces_of(flat: Any) -> list[Any]:
        return [flat[e - a.size : e].reshape(a.shape) for a, e in zip(arrays, ends, strict=True)]

    if torch := machine.torch:
        tensors, slots = [buffer.tensor for buffer in walked], pieces_of(out.tensor)
        yield "torch copy_", lambda: (torch._foreach_copy_(slots, tensors), out.tensor)[1]
        if is_dense:
            runs = [tensor.view(-1) for tensor in tensors]
            yield "torch cat", lambda: torch.cat(runs, out=out.tensor)
    if is_dense:
        flat = [array.ravel() for array in arrays]
        yield "numpy concatenate", lambda: np.concatenate(flat, out=out.array)
        return
    pieces = pieces_of(out.array)
    yield "numpy copyto", lambda: (list(map(np.copyto, pieces, arrays)), out.array)[1]
    if len(arrays) == 1:
        stored = np.argsort(arrays[0].strides)[::-1]
        steps = [("Transpose", list[Array](), {"perm": np.argsort(stored).tolist()})]
        yield from onnx_peer(machine, arrays[0].transpose(stored), steps)


def _flatten(case: Case, machine: Machine, inputs: list[Buffer], size: int) -> Job:
    subjects = [buffer.subject for buffer in inputs]
    order: Any = case.order
    expected = _joined([buffer.array for buffer in inputs], order)
    out = machine.hold(np.zeros(expected.size, inputs[0].array.dtype))
    flat = out.subject

    def reset() -> None:
        flat[...] = 0

    return Job(
        lambda: strida.flatten(subjects, order=order, out=flat),
        _flatten_peers(case, machine, inputs, out),
        lambda result, _: agrees(machine.to_numpy(result).ravel(), expected),
        "copy",
        size,
        reset,
    )


def prepare(case: Case, machine: Machine) -> Job:
    inputs = machine.inputs(case)
    size = sum(buffer.array.nbytes for buffer in inputs)
    if case.op == "check_non_finite":
        return _check(machine, inputs, size)
    return (_flatten if case.op == "flatten" else _norm)(case, machine, inputs, size)
