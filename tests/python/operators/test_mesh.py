import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strida
from support import (
    ALL_TYPES,
    FLOATS,
    INTEGERS,
    REALS,
    arrays,
    assert_same_bits,
    bfloat16,
    peak_bytes,
    random_array,
    shapes,
    torch,
    with_torch,
)


def draw_selection(data, backend, shape):
    """Gives strida's arguments, each slot's position on every axis, and which slots are real."""
    batched = len(shape) > 1 and data.draw(st.booleans())
    mode = data.draw(st.sampled_from(["raise", "skip"]))
    index, positions, is_real = {}, [], True
    for axis, extent in enumerate(shape):
        vector = np.arange(extent)
        if axis >= batched and data.draw(st.booleans()):
            margin = 2 * (mode == "skip")
            size = (shape[0],) * batched + (data.draw(st.integers(0, 6)),)
            random = np.random.default_rng(data.draw(st.integers(0, 999)))
            vector = random.integers(-extent, extent + margin, size)
            as_list = data.draw(st.booleans())
            given = vector.tolist() if as_list else backend.put(vector.astype(np.int16))
            index[axis - len(shape) * data.draw(st.booleans())] = given
        spread = [1] * len(shape)
        spread[0] = len(vector) if vector.ndim == 2 else 1
        spread[axis] = vector.shape[-1]
        vector = vector.reshape(spread)
        is_real = is_real & ((vector >= 0) & (vector < extent) | (mode == "raise"))
        positions.append(vector % extent)
    *positions, is_real = np.broadcast_arrays(*positions, is_real)
    return index, {"batched": batched, "mode": mode}, tuple(positions), is_real


@given(x=arrays(ALL_TYPES, shapes(1, 1), special=True), data=st.data())
def test_take_matches_numpy(backend, x, data):
    index, options, positions, is_real = draw_selection(data, backend, x.shape)
    expected = x[positions]
    expected[~is_real] = 1
    actual = strida.mesh_take(backend.put(x), index, fill=1, **options)
    assert_same_bits(backend.get(actual), expected)


@given(x=arrays(ALL_TYPES, shapes(1, 1)), data=st.data())
def test_set_matches_numpy(backend, x, data):
    index, options, positions, is_real = draw_selection(data, backend, x.shape)
    shape = is_real.shape[data.draw(st.integers(0, x.ndim)) :]
    values = random_array(shape, x.dtype, special=True)
    expected = x.copy()
    expected[tuple(p[is_real] for p in positions)] = np.broadcast_to(values, is_real.shape)[is_real]
    target = backend.put(x)
    assert strida.mesh_set(target, index, backend.put(values), **options) is target
    assert_same_bits(backend.get(target), expected)


@given(x=arrays(REALS, shapes(1, 1)), data=st.data())
def test_add_matches_add_at(backend, x, data):
    index, options, positions, is_real = draw_selection(data, backend, x.shape)
    values = random_array(is_real.shape, x.dtype, seed=1)
    if x.dtype in FLOATS:  # inexact, so that the order shows
        values = (values.astype(float) / 3).astype(x.dtype)
    accumulator = np.float32 if x.dtype in FLOATS[:3] else x.dtype
    expected = x.astype(accumulator)
    np.add.at(expected, tuple(p[is_real] for p in positions), values[is_real].astype(accumulator))
    target = backend.put(x)
    assert strida.mesh_add(target, index, backend.put(values), **options) is target
    assert_same_bits(backend.get(target), expected.astype(x.dtype))


def test_large_tensors_match_pytorch(device):
    generator = torch.Generator().manual_seed(0)
    table = torch.randint(-99, 99, (5000, 256), generator=generator).float().to(device)
    rows = torch.randint(5000, (6000,), generator=generator).to(device)
    taken = strida.mesh_take(table, {0: rows})
    assert torch.equal(taken, table[rows])
    expected = table.index_add(0, rows, taken)
    assert torch.equal(strida.mesh_add(table, {0: rows}, taken), expected)


@pytest.mark.parametrize(
    ("vector", "expected"),
    [
        ([], []),
        ((4, -1), [4, 4]),
        ([np.uint64(1), np.int8(-1)], [1, 4]),
        (range(3, -3, -2), [3, 1, 4]),
        (range(0), []),
        (range(1, 10**30, 10**30), [1]),
        (slice(None, None, -2), [4, 2, 0]),
        (slice(-2, 10**30), [3, 4]),
        (slice(1, None, 10**30), [1]),
        ([True, False, False, True, False], [0, 3]),
        ([False] * 5, []),
    ],
)
def test_python_index_vectors(backend, vector, expected):
    x = backend.put(np.arange(5))
    assert (
        backend.get(strida.mesh_take(x, types.MappingProxyType({0: vector}))).tolist() == expected
    )


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_index_vectors_of_any_type_and_stride(backend, dtype):
    vector = backend.put(np.array([3, 99, 0, 99], dtype))[::2]
    assert backend.get(strida.mesh_take(backend.put(np.arange(5)), {0: vector})).tolist() == [3, 0]


@pytest.mark.parametrize("make", [np.array, *with_torch(lambda: torch.tensor)])
def test_mask_arrays(make):
    x = np.arange(6).reshape(2, 3)
    assert strida.mesh_take(x, {1: make([True, False, True])}).tolist() == [[0, 2], [3, 5]]
    rows = make([[True, False, True], [False, True, True]])
    assert strida.mesh_take(x, {1: rows}, batched=True).tolist() == [[0, 2], [4, 5]]


@pytest.mark.parametrize("share", [0.002, 0.99])
@pytest.mark.parametrize(("length", "step"), [(5003, 1), (5003, -1)])
def test_long_masks_with_any_bytes_for_true(share, length, step):
    random = np.random.default_rng(0)
    raw = (random.integers(1, 256, length) * (random.random(length) < share)).astype(np.uint8)
    taken = strida.mesh_take(np.arange(length), {0: raw.view(bool)[::step]})
    assert_same_bits(taken, np.flatnonzero(raw[::step]))


RUNS = [slice(1, None, 2), slice(None, None, -3), slice(4, 2), range(2, 5), range(-1, -6, -2)]


@pytest.mark.parametrize("run", RUNS, ids=repr)
def test_a_run_beside_a_vector(backend, run):
    x = random_array((7, 4), np.int16)
    key = np.ix_(range(7)[run] if isinstance(run, slice) else run, [3, 0])
    index, expected = {0: run, 1: [3, 0]}, x.copy()
    assert_same_bits(backend.get(strida.mesh_take(backend.put(x), index)), x[key])
    values = random_array(x[key].shape, np.int16, seed=1)
    expected[key] += values
    added = strida.mesh_add(backend.put(x), index, backend.put(values))
    assert_same_bits(backend.get(added), expected)


@pytest.mark.parametrize("run", [slice(None, None, -1), range(5, 10**6), range(-(10**6), 0)])
def test_a_run_needs_no_vector(run):
    x = np.zeros(10**6, np.uint8)
    assert peak_bytes(lambda: strida.mesh_set(x, {0: run}, 1)) < 10_000
    assert x[5:].all()


def test_a_slice_serves_every_item_of_a_batch(backend):
    x = np.arange(24).reshape(2, 3, 4)
    actual = strida.mesh_take(backend.put(x), {1: [[0], [2]], 2: slice(1, 3)}, batched=True)
    assert backend.get(actual).tolist() == [[[1, 2]], [[21, 22]]]


@pytest.mark.parametrize("huge", [2**63, 2**64 - 1, 10**30, -(10**30)])
def test_huge_indices_are_out_of_range(backend, huge):
    x = backend.put(np.arange(3))
    assert backend.get(strida.mesh_take(x, {0: [2, huge]}, mode="skip", fill=7)).tolist() == [2, 7]
    for vector in ([-1, huge], [huge], range(0, huge, 1 if huge > 0 else -1)):
        with pytest.raises(IndexError):
            backend.get(strida.mesh_take(x, {0: vector}))


@pytest.mark.parametrize(
    ("dtype", "number"),
    [
        *((t, end) for t in INTEGERS for end in (np.iinfo(t).min, np.iinfo(t).max)),
        (np.int8, 2.0),
        (np.int8, np.int64(-3)),
        (np.bool_, True),
        (np.bool_, np.True_),
        (np.float16, 65519.9),
        (np.float16, 1 + 2**-11 + 2**-40),  # a second rounding would give 1
        (np.float16, -np.inf),
        (np.float32, 0.1),
        (np.float32, -0.0),
        (np.float32, 10**30),
        (np.float32, bfloat16(1.5)),
        (np.float64, np.nan),
        (bfloat16, 0.1),
        (np.complex64, 1 - 0.1j),
        (np.complex128, 3),
    ],
)
def test_numbers_take_the_type_of_x(backend, dtype, number):
    expected = np.array([number]).astype(dtype)
    x = backend.put(np.zeros(1, dtype))
    filled = strida.mesh_take(x, {0: [-1]}, mode="skip", fill=number)
    assert_same_bits(backend.get(filled), expected)
    for values in (number, [number]):
        x = backend.put(np.zeros(1, dtype))
        assert_same_bits(backend.get(strida.mesh_set(x, {0: [0]}, values)), expected)


@pytest.mark.parametrize(
    ("dtype", "number", "error"),
    [
        *(
            (t, end, ValueError)
            for t in INTEGERS
            for end in (np.iinfo(t).min - 1, np.iinfo(t).max + 1)
        ),
        (np.int32, 1.5, ValueError),
        (np.int32, np.nan, ValueError),
        (np.int64, 1e19, ValueError),
        (np.bool_, 2, ValueError),
        (np.float16, 65520, ValueError),
        (bfloat16, 3.4e38, ValueError),
        (np.float32, -1e39, ValueError),
        pytest.param(np.float64, 10**400, ValueError, id="beyond-float64"),
        (np.complex64, 1e39j, ValueError),
        (np.float32, 1j, TypeError),
        (np.float32, "1", TypeError),
        (np.float32, None, TypeError),
    ],
)
def test_numbers_that_do_not_fit_are_refused(backend, dtype, number, error):
    x = backend.put(np.zeros(2, dtype))
    with pytest.raises(error, match=r"^mesh_take: fill: expected"):
        strida.mesh_take(x, {0: [-1]}, mode="skip", fill=number)
    for values in (number, [1, number]):
        with pytest.raises(error, match=r"^mesh_set: values: expected"):
            strida.mesh_set(x, {0: [0, 1]}, values)
    assert not backend.get(x).any()


@pytest.mark.parametrize(
    ("index", "options", "error", "words"),
    [
        ([0], {}, TypeError, "index: expected a mapping"),
        ({"0": [0]}, {}, TypeError, "an axis in index"),
        ({2: [0]}, {}, ValueError, "index"),
        ({-3: slice(1)}, {}, ValueError, "index"),
        ({0: [0], -2: [0]}, {}, ValueError, "index"),
        ({0: slice(1), -2: range(1)}, {}, ValueError, "index: expected distinct axes"),
        ({0: slice(1)}, {"batched": True}, ValueError, "index: expected no index on the batch"),
        ({0: 1}, {}, ValueError, "index"),
        ({0: None}, {}, TypeError, r"index\[0\]: expected an array, got None"),
        ({0: [0.0]}, {}, TypeError, "index"),
        ({0: [[0], []]}, {}, ValueError, r"index\[0\]: expected a rectangular list"),
        ({0: slice(0, 1, 0)}, {}, ValueError, r"index\[0\]: slice step"),
        ({1: [True]}, {}, ValueError, r"index\[1\]: expected a mask of length 3"),
        ({0: [[0], [0]]}, {"batched": True}, ValueError, "index"),
        ({1: [[True] * 3, [False] * 3]}, {"batched": True}, ValueError, "index.*equally many"),
        ({0: [0]}, {"mode": "clip"}, ValueError, "mode: expected 'raise' or 'skip', got 'clip'"),
    ],
)
def test_bad_index_or_options(backend, index, options, error, words):
    with pytest.raises(error, match=f"^mesh_take: {words}"):
        strida.mesh_take(backend.put(np.ones((2, 3))), index, **options)


def test_bad_values_or_destination(backend):
    x = backend.put(np.zeros(3))
    with pytest.raises(TypeError, match=r"^mesh_add: values: "):
        strida.mesh_add(x, {0: [0]}, backend.put(np.ones(1, np.int64)))
    with pytest.raises(ValueError, match=r"^mesh_add: values: "):
        strida.mesh_add(x, {0: [0]}, [1, 2])
    with pytest.raises(TypeError, match=r"^mesh_set: x: expected an array to write to, got list"):
        strida.mesh_set([1, 2], {0: [0]}, 5)
    assert not backend.get(x).any()
