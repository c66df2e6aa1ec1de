"""Frameworks that strida knows only through DLPack."""

import dataclasses
import gc
from types import SimpleNamespace

import array_api_strict as xp
import numpy as np
import pytest

import mock_framework as mock
import strida
from support import bfloat16, torch

each_protocol = pytest.mark.parametrize("cls", [mock.Array, mock.LegacyArray, mock.TableArray])


@pytest.fixture(autouse=True)
def every_deleter_is_called():
    yield
    assert not mock.exported


@each_protocol
def test_reads_and_writes_in_place(cls):
    x = mock.asarray([[1.0, 5, 3], [4, 2, 6]], cls=cls)
    values, indices = strida.topk(x, 2)
    assert type(values) is type(indices) is (cls if cls is mock.TableArray else mock.Array)
    gc.collect()
    assert (values.tolist(), indices.tolist()) == ([[5, 3], [6, 4]], [[1, 2], [2, 0]])
    assert strida.mesh_add(x, {1: mock.asarray([True, False, True], cls=cls)}, 10) is x
    assert x.tolist() == [[11, 5, 13], [14, 2, 16]]
    assert strida.mesh_take(x, {0: []}).shape == (0, 3)
    assert x.streams_asked == ([] if cls is mock.TableArray else [None] * 3)


@each_protocol
def test_byte_offset(cls):
    x = mock.asarray([100, 1, 2, 3], np.float32, cls=cls)
    assert strida.sum(dataclasses.replace(x, shape=(3,), byte_offset=4)).tolist() == 6


@each_protocol
@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_a_reversed_view_as_cupy_exports_it(cls, dtype):
    x, size = mock.asarray([[1, 2, 3], [4, 5, 6]], dtype, cls=cls), np.dtype(dtype).itemsize
    flipped = dataclasses.replace(x, data=x.data + 2 * size, strides=(3, (2**64 - size) // size))
    assert strida.flatten(strida.mesh_set(flipped, {1: slice(1)}, 9)).tolist() == [9, 2, 1, 9, 5, 4]
    assert x.tolist() == [[1, 2, 9], [4, 5, 9]]


@each_protocol
def test_unaligned_memory(cls):
    raw = mock.asarray(np.frombuffer(b"\0" + np.int32([1, 2]).tobytes(), np.uint8), cls=cls)
    x = dataclasses.replace(raw, shape=(2,), dtype=np.dtype(np.int32), byte_offset=1)
    assert strida.mesh_add(x, {0: [1]}, 5).tolist() == [1, 7]


@pytest.mark.parametrize("cls", [mock.Array, mock.TableArray])
@pytest.mark.parametrize(
    ("flags", "got"), [(mock.READ_ONLY, "read-only"), (mock.IS_COPIED, "copy")]
)
def test_flags_forbid_writing_but_not_reading(cls, flags, got):
    x = dataclasses.replace(mock.asarray([1, 2], cls=cls), flags=flags)
    assert strida.sum(x).tolist() == 3
    with pytest.raises(ValueError, match=f"^mesh_set: x: expected .*, got .*{got}"):
        strida.mesh_set(x, {0: [0]}, 9)
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"major": 2}, "DLPack 2"),
        ({"device": (8, 0)}, "device"),
        ({"dtype": SimpleNamespace(kind="f", itemsize=16)}, "128"),
    ],
)
def test_what_the_library_cannot_read_is_refused(change, words):
    with pytest.raises(TypeError, match=f"^sum: x: .*{words}"):
        strida.sum(dataclasses.replace(mock.asarray([1.0]), **change))


class Wrapper:
    """A producer from no framework."""

    def __init__(self, export):
        self.export = export

    def __dlpack__(self, **options):
        return self.export(**options)


def test_a_producer_without_from_dlpack_gets_numpy_arrays():
    total = strida.sum(Wrapper(torch.ones(3, dtype=torch.bfloat16).__dlpack__))
    assert type(total) is np.ndarray and total.dtype == bfloat16 and total == 3


def test_a_producer_that_fails():
    with pytest.raises(TypeError, match=r"^sum: x: expected an array that DLPack can describe"):
        strida.sum(Wrapper(np.ones(2, ">f4").__dlpack__))
    with pytest.raises(TypeError, match=r"^sum: x: expected an unused capsule"):
        strida.sum(Wrapper(lambda **_: 5))


def test_an_array_api_namespace():
    x = xp.flip(xp.asarray([[1, 5], [4, 2]], dtype=xp.int16))
    result = strida.sum(x, 0, dtype=xp.int32)
    assert type(result) is type(x) and result.dtype == xp.int32
    assert [int(result[0]), int(result[1])] == [7, 5]
    if np.from_dlpack(np.ones(1)).flags.writeable:  # Older releases make every import read-only.
        result[0] = 1


def test_classes_made_without_end():
    for number in range(600):
        x = np.ones(2).view(type(f"Class{number}", (np.ndarray,), {}))
        assert strida.sum(x) == strida.sum(torch.ones(2)).item() == 2
