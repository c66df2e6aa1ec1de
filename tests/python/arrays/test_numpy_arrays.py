"""NumPy's less ordinary arrays, and plain Python data."""

import array

import numpy as np
import pytest

import strida
from support import assert_same_bits, bfloat16, peak_bytes, torch

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


def byte_swapped():
    return VALUES.astype(">f4")


def unaligned():
    x = np.zeros(VALUES.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(2, 3)
    x[...] = VALUES
    return x


def record_field():
    records = np.zeros((2, 3), [("value", np.float32), ("tag", np.uint8)])
    records["value"] = VALUES
    return records["value"]


def subclass():
    return VALUES.copy().view(type("Subclass", (np.ndarray,), {}))


@pytest.mark.parametrize("make", [byte_swapped, unaligned, record_field, subclass])
def test_odd_arrays_are_read_and_written(make):
    total = strida.sum(make(), 0)
    assert type(total) is np.ndarray
    assert_same_bits(total, VALUES.sum(0))

    x = make()
    assert strida.mesh_add(x, {1: np.array([2], ">i2")}, 10) is x
    assert x.tolist() == [[0, 1, 12], [3, 4, 15]]
    assert strida.max(VALUES[:, :, None], 2, out=x) is x
    assert x.tolist() == VALUES.tolist()
    with pytest.raises(IndexError):
        strida.mesh_set(x, {1: [0, 3]}, 9)
    assert x.tolist() == VALUES.tolist()

    x.flags.writeable = False
    assert strida.sum(x) == 15
    with pytest.raises(ValueError, match=r"^mesh_set: x: expected a writable array"):
        strida.mesh_set(x, {0: [0]}, 1)


@pytest.mark.parametrize("make", [byte_swapped, unaligned, record_field])
def test_odd_destinations_may_interleave_but_not_overlap(make):
    x = make()
    repeating = np.lib.stride_tricks.as_strided(x, (2, 2), (x.strides[1],) * 2)
    for write in (
        lambda: strida.unflatten(np.ones(8, np.float32), [x[:, :2], x[:, 1:]]),
        lambda: strida.check_non_finite([x, x[1]], scale=2),
        lambda: strida.max(np.ones((2, 2, 1), np.float32), 2, out=repeating),
    ):
        with pytest.raises(ValueError, match="overlap"):
            write()
    assert x.tolist() == VALUES.tolist()
    strida.check_non_finite([x[:, ::2], x[:, 1]], scale=2)
    assert x.tolist() == (2 * VALUES).tolist()


def test_a_copied_destination_may_not_overlap_one_that_is_not_copied():
    ids = np.full(2, -1)
    with pytest.raises(ValueError, match="overlap"):
        strida.topk([1.0, 2], 2, out=(ids.view(">f8"), ids))
    with pytest.raises(ValueError, match="overlap"):
        strida.topk_update(ids.view(">f8"), ids, [1.0, 2])
    plain = torch.zeros(2)
    with pytest.raises(ValueError, match="overlap"):
        strida.unflatten(torch.ones(4), [plain, plain._neg_view()])


def test_complex_elements_need_only_the_alignment_of_their_parts():
    parts = np.arange(7, dtype=np.float32)
    assert strida.mesh_take(parts[1:].view(np.complex64), {0: [2]}) == 5 + 6j
    records = np.array([(1j, 0), (2j, 0)], [("value", np.complex64), ("tag", np.float32)])
    assert strida.flatten([records["value"]]).tolist() == [1j, 2j]


def test_memory_mapped_files(tmp_path):
    path = tmp_path / "values.npy"
    np.save(path, VALUES)
    strida.mesh_set(np.load(path, mmap_mode="r+"), {0: [0]}, 1)
    total = strida.sum(np.load(path, mmap_mode="r"), 1)
    assert type(total) is np.ndarray and total.tolist() == [3, 12]


@pytest.mark.parametrize(("dtype", "offset"), [(">i4", 0), ("<i4", 1)])
@pytest.mark.parametrize(
    ("index", "options"),
    [
        ({0: [5, -1, 5], 2: np.array([199, 0], np.uint8)}, {}),
        ({0: slice(7, 2, -2), -2: range(-1, 1), 2: np.arange(200) % 99 == 0}, {}),
        ({1: [[3, -1]] * 50, 2: slice(1)}, {"batched": True, "mode": "skip"}),
        ({0: []}, {}),
    ],
)
def test_few_elements_of_an_odd_file_need_no_copy_of_it(tmp_path, dtype, offset, index, options):
    plain = np.arange(10**6, dtype=np.int32).reshape(50, 100, 200)
    mapped = np.memmap(tmp_path / "values", dtype, "w+", offset, plain.shape)
    mapped[...] = plain
    taken = strida.mesh_take(plain, index, **options)
    assert_same_bits(strida.mesh_take(mapped, index, **options), taken)

    def update(x):
        strida.mesh_add(strida.mesh_set(x, index, -taken, **options), index, 1, **options)

    assert peak_bytes(lambda: update(mapped)) < plain.nbytes / 50
    update(plain)
    assert (mapped == plain).all()
    with pytest.raises(IndexError, match="extent 50"):
        strida.mesh_set(mapped, {0: [1, 50]}, 0)
    mapped.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        update(mapped)


def test_a_broadcast_array_is_not_copied():
    x = np.broadcast_to(np.arange(3, dtype=bfloat16), (10**15, 3))
    assert strida.mesh_take(x, {0: [-1]}).astype(int).tolist() == [[0, 1, 2]]


def test_results_are_ordinary_arrays():
    result = strida.sum(VALUES, 0)
    assert result.flags.owndata and result.flags.writeable and result.flags.c_contiguous


def test_a_result_too_large_for_memory():
    with pytest.raises(MemoryError):
        strida.sum(np.broadcast_to(np.float32(1), (10**15, 2)), 1)
    assert strida.sum(VALUES) == 15


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([[1, 2], [3, 4]], np.int64(10)),
        ((0.5, 1), np.float64(1.5)),
        (range(5), np.int64(10)),
        ([True, True], np.int64(2)),
        ([], np.float64(0)),
        (2.5, np.float64(2.5)),
        (np.float16(2), np.float16(2)),
        (bfloat16(2), bfloat16(2)),
        (np.array([1, 2], np.longlong), np.int64(3)),
        (array.array("f", [1, 2]), np.float32(3)),
        pytest.param(np.ctypeslib.as_ctypes(np.ones(3)), np.float64(3), id="ctypes"),
    ],
    ids=repr,
)
def test_plain_data_is_converted(x, expected):
    assert_same_bits(strida.sum(x), expected)


def test_a_buffer_is_a_destination():
    x = array.array("i", [1, 2])
    assert strida.mesh_set(x, {0: [1]}, 7).tolist() == [1, 7]
    with pytest.raises(ValueError, match="read-only"):
        strida.mesh_set(b"ab", {0: [1]}, 7)


@pytest.mark.parametrize(
    ("x", "error", "got"),
    [
        pytest.param(
            np.ones(2, np.longdouble),
            TypeError,
            "float128",
            marks=pytest.mark.skipif(np.longdouble().itemsize == 8, reason="it is float64 here"),
        ),
        (np.ones(2, "datetime64[s]"), TypeError, "datetime64"),
        (np.zeros(2, "V2"), TypeError, r"\|V2"),
        (["a"], TypeError, "<U1"),
        ([10**30], TypeError, "object"),
        ([[1], [2, 3]], ValueError, "a ragged one"),
        ({1: 2}, TypeError, "dict"),
        ("text", TypeError, "str"),
        (None, TypeError, "None"),
    ],
)
def test_what_is_no_array_of_numbers_is_refused(x, error, got):
    with pytest.raises(error, match=f"^sum: x: expected .*, got {got}"):
        strida.sum(x)


@pytest.mark.parametrize("x", [np.float64(1), 1.0, [1.0]])
def test_what_cannot_be_written_is_refused(x):
    with pytest.raises(TypeError, match=r"^sum: out: expected an array to write to"):
        strida.sum([1.0], out=x)
