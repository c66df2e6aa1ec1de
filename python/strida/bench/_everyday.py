"""Ordinary calls on NumPy arrays, beside the faster of NumPy and PyTorch.

The suite `everyday` has the kinds of call that a general method serves badly. The suite `sweep`
looks for more of them, among ordinary shapes, types and kinds of index.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import strida
from strida._arrays import numpy_dtype
from strida.bench._cases import named
from strida.bench._job import Call, agrees
from strida.bench._machine import Array, Machine
from strida.bench._measure import WrongResultError
from strida.bench._report import duration, print_ratios, print_table, progress
from strida.bench._studies import Rows
from strida.bench._timing import host_timer, race

ELEMENTS = 1 << 20
# Below this, a call's fixed cost decides, which the suite `calls` measures.
_LEAST_SWEPT_SECONDS = 20e-6


@dataclasses.dataclass
class Everyday:
    """Every call gives the same result, if it is the first to run on fresh arrays."""

    name: str
    strida: Call
    peers: dict[str, Call]
    reset: Call = lambda: None
    tolerance: float = 0

    def __str__(self) -> str:
        return self.name


class _Maker:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.torch = machine, machine.torch
        self.random = np.random.default_rng(0)

    def numbers(self, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        values = self.machine.normals(shape) * (1 if "float" in dtype else 30)
        return self.machine.hold(values.astype(numpy_dtype(dtype))).array

    def tensor(self, array: Array) -> Any:
        bits = self.torch.from_numpy(array.view(f"i{array.itemsize}"))
        return bits.view(getattr(self.torch, array.dtype.name))

    def take(self, name: str, x: Array, axis: int, index: Any) -> Everyday:
        t, key = self.tensor(x), (slice(None),) * axis + (index,)
        peers: dict[str, Call] = {}
        if isinstance(index, slice):
            peers = {"numpy": lambda: x[key].copy(), "torch": lambda: t[key].clone()}
        elif index.dtype == bool:
            mask_key = (*key[:-1], self.tensor(index))
            peers = {"numpy": lambda: x[key], "torch": lambda: t[mask_key]}
            peers["numpy compress"] = lambda: x.compress(index, axis)
        else:
            positions = self.tensor(index)
            peers["numpy"] = lambda: x.take(index, axis)
            peers["torch"] = lambda: t.index_select(
                axis, positions if index.itemsize >= 4 else positions.int()
            )
        return Everyday(name, lambda: strida.mesh_take(x, {axis: index}), peers)

    def assign(self, name: str, x: Array, index: Any) -> Everyday:
        values = self.numbers(x[index].shape, x.dtype.name)
        t, v = self.tensor(x), self.tensor(values)
        key = index if isinstance(index, slice) else self.tensor(index)

        def put(target: Any, where: Any, source: Any) -> Any:
            target[where] = source
            return target

        peers = {"numpy": lambda: put(x, index, values), "torch": lambda: put(t, key, v)}
        ours = functools.partial(strida.mesh_set, x, {0: index}, values)
        return Everyday(name, ours, peers, functools.partial(x.fill, 0))

    def add(self, name: str, x: Array, index: Array) -> Everyday:
        # Few values are 1, so that even bfloat16 counts them exactly.
        values = (self.numbers((len(index), *x.shape[1:])) > 2).astype(x.dtype)
        t, i, v = map(self.tensor, (x, index, values))

        def add_at() -> Array:
            np.add.at(x, index, values)
            return x

        peers: dict[str, Call] = {"numpy": add_at, "torch": lambda: t.index_add_(0, i, v)}
        ours = functools.partial(strida.mesh_add, x, {0: index}, values)
        return Everyday(name, ours, peers, functools.partial(x.fill, 0))

    def batched(self, op: str, entries: int, dtype: str) -> Everyday:
        rows = ELEMENTS // 8
        x = self.numbers((rows, 16), dtype)
        index = self.random.integers(0, 16, (rows, entries))
        values = np.ones(index.shape, x.dtype)
        t, i, v = map(self.tensor, (x, index, values))
        name = f"batched {op} of {entries} a row, {dtype}"
        if op == "take":
            peers = {
                "numpy": lambda: np.take_along_axis(x, index, 1),
                "torch": lambda: t.gather(1, i),
            }
            return Everyday(name, lambda: strida.mesh_take(x, {1: index}, batched=True), peers)
        ours = functools.partial(getattr(strida, f"mesh_{op}"), x, {1: index}, values, batched=True)
        scatter = t.scatter_ if op == "set" else t.scatter_add_
        return Everyday(
            name, ours, {"torch": lambda: scatter(1, i, v)}, functools.partial(x.fill, 0)
        )

    def reduce(self, name: str, op: str, x: Array, axis: int | None = None) -> Everyday:
        t = self.tensor(x)
        peers: dict[str, Call] = {"numpy": lambda: getattr(x, op)(axis)}
        if x.dtype != bool or op in ("sum", "max"):
            theirs = getattr(self.torch, "amax" if op == "max" else op)
            peers["torch"] = lambda: theirs(t) if axis is None else theirs(t, axis)
        ours = getattr(strida, op)
        return Everyday(name, lambda: ours(x, axis), peers, tolerance=0.05 * ("max" not in op))

    def kth(self, name: str, x: Array, k: int, axis: int = 0) -> Everyday:
        t = self.tensor(x)
        peers = {"numpy": lambda: np.partition(x, k - 1, axis).take(k - 1, axis)}
        peers["torch"] = lambda: t.kthvalue(k, axis).values
        return Everyday(name, lambda: strida.kth_value(x, k, axis), peers)


def _everyday_calls(make: _Maker) -> Iterator[Everyday]:
    n, random = ELEMENTS, make.random
    x = make.numbers((n,))
    yield make.take("take a slice", x, 0, slice(3, -5))
    yield make.take("take every other element", x, 0, slice(None, None, 2))
    yield make.assign("set a slice", x.copy(), slice(3, -5))
    for percent in (1, 99):
        mask = random.random(n) < percent / 100
        yield make.take(f"take by a mask, {percent}% true", x, 0, mask)
        yield make.assign(f"set by a mask, {percent}% true", x.copy(), mask)
    for op in ("argmax", "max"):
        yield make.reduce(f"{op} of bools, true early", op, np.arange(n) == 100)
    for op, entries in itertools.product(("take", "set", "add"), (1, 8)):
        yield make.batched(op, entries, "float32")
    yield make.batched("add", 4, "bfloat16")
    slots = make.numbers((4096,), "bfloat16")
    yield make.add("add bfloat16 into 4096 slots", slots, random.integers(0, 4096, n))
    yield make.kth("kth_value, k = n / 100", x, n // 100)
    yield make.kth("median of zeros and ones", (x > 0).astype(np.float32), n // 2)
    yield make.kth("median, half NaN", np.where(x > 0, np.float32("nan"), x), n // 2)
    for frames in (17, 100):
        yield make.kth(
            f"median of {frames} frames", make.numbers((frames, n // frames)), frames // 2 + 1
        )
    for index_type in ("uint8", "int64"):
        index = random.integers(0, 256, n).astype(index_type)
        yield make.take(f"look up {index_type} in a table of 256", x[:256], 0, index)


def _swept_calls(make: _Maker) -> Iterator[Everyday]:
    n, random = ELEMENTS, make.random
    shapes = [(n,), (n // 4, 4), (n // 64, 64), (1024, n // 1024)]
    for dtype, shape in itertools.product(("float32", "float64", "int64", "uint8"), shapes):
        x = make.numbers(shape, dtype)
        label = f"{'x'.join(map(str, shape))} {dtype}"
        for axis, extent in enumerate(shape):
            for op in ("sum", "max", "argmax"):
                yield make.reduce(f"{op} {label} axis={axis}", op, x, axis)
            if dtype == "float32":
                yield make.reduce(f"prod {label} axis={axis}", "prod", 1 + x / 4096, axis)
            yield make.kth(f"median {label} axis={axis}", x, extent // 2, axis)
            indices = {"slice": slice(1, None, 2), "mask": random.random(extent) < 0.5}
            indices["vector"] = random.integers(0, extent, extent)
            for kind, index in indices.items():
                yield make.take(f"take {label} axis={axis} by {kind}", x, axis, index)
        yield make.assign(f"set {label}", x.copy(), random.permutation(shape[0]))
        yield make.add(f"add {label}", x.copy(), random.integers(0, shape[0], shape[0]))


def _timed(case: Everyday, machine: Machine) -> dict[str, Any]:
    def result(call: Call) -> Array:
        case.reset()
        return machine.to_numpy(call()).copy()

    ours = result(case.strida)
    for peer, call in case.peers.items():
        if not agrees(ours, result(call), case.tolerance):
            raise WrongResultError(f"strida or {peer} gave a wrong result for {case.name}")
    times = race(
        {name: host_timer(call) for name, call in {"strida": case.strida, **case.peers}.items()}
    )
    fastest = min(case.peers, key=times.__getitem__)
    return {
        "call": case.name,
        **times,
        "fastest": fastest,
        "ratio": times[fastest] / times["strida"],
    }


def _report(rows: Rows, shown: Rows) -> Rows:
    print_table(
        ["call", "strida", "fastest peer", "its time", "ratio"],
        [
            [
                r["call"],
                duration(r["strida"]),
                r["fastest"],
                duration(r[r["fastest"]]),
                f"{r['ratio']:.2f}",
            ]
            for r in shown
        ],
    )
    print_ratios(rows, "calls")
    return rows


def _measure(calls: Any, words: list[str], machine: Machine) -> Rows:
    if not (machine.on_cpu and machine.torch):
        raise ValueError("this suite needs PyTorch, and runs on the CPU")
    return [_timed(case, machine) for case in progress(named(words, calls(_Maker(machine))))]


def everyday(words: list[str], machine: Machine) -> Rows:
    rows = _measure(_everyday_calls, words, machine)
    return _report(rows, rows)


def sweep(words: list[str], machine: Machine) -> Rows:
    """Shows only the calls that lose."""
    rows = _measure(_swept_calls, words, machine)
    return _report(
        rows, [r for r in rows if r["ratio"] < 1 and r["strida"] >= _LEAST_SWEPT_SECONDS]
    )
