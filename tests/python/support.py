"""Back ends, element types, generated arrays and comparisons for the tests."""

import importlib.util
import math
import os
import subprocess
import sys
import textwrap
import tracemalloc

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import strida

bfloat16 = ml_dtypes.bfloat16
FLOATS = [np.dtype(t) for t in (np.float32, np.float16, bfloat16, np.float64)]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = [*FLOATS, *INTEGERS, np.dtype(bool)]
ALL_TYPES = [*REALS, np.dtype(np.complex64), np.dtype(np.complex128)]


HAS_TORCH = importlib.util.find_spec("torch") is not None


class _Torch:
    """PyTorch, imported by its first use, so that a file's other tests run without it."""

    def __getattr__(self, name):
        return getattr(importlib.import_module("torch"), name)


torch = _Torch()


def with_torch(make):
    """The parameter that `make` gives, in a list that is empty without PyTorch."""
    return [make()] if HAS_TORCH else []


class Numpy:
    """Carries NumPy arrays to the kind of array under test, and back."""

    device = "cpu"

    def put(self, array):
        return array

    def get(self, result):
        assert type(result) is np.ndarray
        return result


class Torch:
    def __init__(self, device):
        self.device = device

    def put(self, array):
        """Keeps the strides, but for negative ones, which PyTorch lacks."""
        if min(array.strides, default=0) < 0 or array.size == 0:
            array = array.copy(order="K")
        strides = [stride // array.itemsize for stride in array.strides]
        span = 1 + sum((n - 1) * stride for n, stride in zip(array.shape, strides, strict=True))
        dtype = getattr(torch, array.dtype.name)
        if array.size == 0:
            return torch.empty(array.shape, dtype=dtype, device=self.device)
        memory = np.lib.stride_tricks.as_strided(
            array.view(f"V{array.itemsize}"), (span,), (array.itemsize,)
        )
        raw = torch.from_numpy(memory.copy().view(np.uint8)).to(self.device)
        return raw.view(dtype).as_strided(array.shape, strides)

    def get(self, result):
        assert type(result) is torch.Tensor
        assert result.device.type == self.device
        strida.synchronize(result.device)
        if result.dtype == torch.bfloat16:
            return result.view(torch.int16).cpu().numpy().view(bfloat16)
        return result.cpu().numpy()


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), f"{actual} is not {expected}"


def random_array(shape, dtype, seed=0, special=False):
    """Small values with many ties; with `special`, also the type's extremes, NaN and both zeros."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    values = random.integers(0 if dtype.kind in "ub" else -8, 2 if dtype.kind == "b" else 9, shape)
    if dtype.kind == "c":
        values = values + 1j * random.integers(-8, 9, shape)
    array = np.asarray(values / 4 if dtype in FLOATS else values).astype(dtype)
    if special and dtype.kind not in "bc":
        if dtype in FLOATS:
            extremes = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]).astype(dtype)
        else:
            extremes = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        is_extreme = random.random(shape) < 0.2
        array[is_extreme] = random.choice(extremes, np.count_nonzero(is_extreme))
    return array


def shapes(min_rank=0, min_extent=0):
    extents = st.integers(min_extent, 5) | st.sampled_from([17, 64, 131])
    lists = st.lists(extents, min_size=min_rank, max_size=4)
    return lists.filter(lambda shape: math.prod(shape) < 20_000).map(tuple)


@st.composite
def arrays(draw, dtypes, shapes, special=False):
    """Writable arrays whose axes are permuted, stepped and reversed in memory."""
    shape = draw(shapes)
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    base = random_array(stored, draw(st.sampled_from(dtypes)), draw(st.integers(0, 999)), special)
    key = (*(slice(None, None, step) for step in steps), ...)
    return base.transpose(np.argsort(order).astype(int))[key]


def packed(allowed):
    """Bools as a bitmask along their last axis."""
    padding = [(0, 0)] * (allowed.ndim - 1) + [(0, -allowed.shape[-1] % 32)]
    octets = np.packbits(np.pad(allowed, padding), -1, "little")
    return np.ascontiguousarray(octets).view("<i4")


def holding(*grads):
    """Parameters with these gradients."""
    parameters = [
        torch.nn.Parameter(torch.zeros(g.shape, dtype=g.dtype, device=g.device)) for g in grads
    ]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = grad
    return parameters


def peak_bytes(call):
    """The most memory that Python and NumPy hold for the call, once it has run before."""
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run_python(source, **environment):
    """Runs the source in a fresh interpreter, and gives its output."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()
