"""Large arrays that are byte-swapped or unaligned, as mapped files are."""

import numpy as np
import pytest

import strida
from strida import _arrays
from support import assert_same_bits, packed, peak_bytes, torch

RANDOM = np.random.default_rng(0)
SHAPE = (13, 7, 150)
VALUES = RANDOM.standard_normal(SHAPE).astype(np.float32).round(1) + np.float32(0.001)
VALUES[RANDOM.random(SHAPE) < 0.01] = np.nan
WHERE = RANDOM.random(SHAPE) < 0.8


def swapped(x):
    return x.astype(x.dtype.newbyteorder())


def unaligned(x):
    odd = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    odd[...] = x
    return odd


def record_variable(x):
    """As in a NetCDF-3 file, where other variables lie between its slices."""
    records = np.zeros(len(x), [("x", x.dtype.newbyteorder(), x.shape[1:]), ("other", "f8")])
    records["x"] = x
    return records["x"]


def reversed_columns(x):
    return swapped(np.asfortranarray(x[::-1]))[::-1]


def listed(results):
    return results if isinstance(results, tuple) else [results]


def calls_along(axis):
    labels = np.arange(SHAPE[axis]) % 3
    lengths = np.arange(np.prod(SHAPE) // SHAPE[axis]).reshape(np.delete(SHAPE, axis)) % 9
    return [
        lambda x: strida.argmax(x, axis, where=WHERE[0].tolist(), skipna=True),
        lambda x: strida.argmin(x, axis, keepdims=True),
        lambda x: strida.topk(x, 3, axis, lengths=lengths, where=WHERE[:, :1]),
        lambda x: strida.kth_value(x, 2, axis),
        lambda x: strida.var(x, axis, weights=labels + 1, skipna=True),
        lambda x: strida.group_reduce(x, labels, 3, "std", axis, where=WHERE, weights=labels + 1),
        lambda x: strida.group_reduce(x, labels, 3, "mean", axis, skipna=True),
        lambda x: strida.group_quantile(x, labels, 3, [0.2, 1], axis, where=WHERE),
    ]


def calls_over(axes):
    return [
        lambda x: strida.mean(x, axes, skipna=True, weights=WHERE + 0.1),
        lambda x: strida.moments(x, axes, skipna=True, keepdims=True),
        lambda x: strida.max(x, axes, where=WHERE),
        lambda x: strida.comoments(x, VALUES[0, :, :1], axes, skipna=True),
        lambda x: strida.cov(x, x, axes, skipna=True),
        lambda x: strida.corr(VALUES[::-1], x, axes, where=WHERE),
        lambda x: strida.quantile(x, [0.1, 0.5], axes, skipna=True, where=WHERE),
        lambda x: strida.median(x, axes, keepdims=True, skipna=True),
    ]


CALLS = [
    *(call for axis in (0, 1, -1) for call in calls_along(axis)),
    *(call for axes in (None, (), 0, -1, (0, 2), (1, 2)) for call in calls_over(axes)),
    lambda x: strida.argmax(x),
    lambda x: strida.argmin(x, where=WHERE, skipna=True, keepdims=True),
    lambda x: strida.argmin(x, where=False),
    lambda x: strida.topk(x, 2, bitmask=packed(WHERE)),
    lambda x: strida.mesh_take(x, {2: np.arange(150)}),
]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_arrays, "BLOCK_BYTES", 500)


@pytest.mark.parametrize("make", [swapped, unaligned, record_variable, reversed_columns])
def test_the_bits_are_those_of_a_native_copy(small_blocks, make):
    x = make(VALUES)
    native = x.astype(np.float32)
    for call in CALLS:
        for actual, expected in zip(listed(call(x)), listed(call(native)), strict=True):
            assert_same_bits(actual, expected)


def test_out_and_errors(small_blocks):
    x, out = unaligned(VALUES), (np.zeros((2, 7, 150), ">f4"), np.zeros((2, 7, 150), np.int32))
    assert strida.topk(x, 2, 0, out=out).indices is out[1]
    np.testing.assert_equal(out, tuple(strida.topk(VALUES, 2, 0)))
    place = np.zeros((), np.int64)
    assert strida.argmax(x, skipna=True, out=place) is place and place == np.nanargmax(VALUES)
    with pytest.raises(ValueError, match="out: expected"):
        strida.median(x, 0, out=np.zeros((8, 150), np.float32))
    with pytest.raises(TypeError, match="out: expected"):
        strida.median(x, 0, out=np.zeros((7, 150)))
    with pytest.raises(ValueError, match=r"where: .*13, 7, 150"):
        strida.median(x, 0, where=WHERE[:, :6])
    with pytest.raises(IndexError):
        strida.group_reduce(x, np.arange(13), 12)
    strida.median(x[:, ::-1], 0, out=x[0])
    assert_same_bits(x[0], strida.median(VALUES[:, ::-1], 0))


def test_an_unaligned_tensor_beside_numpy_arrays(small_blocks):
    tile = torch.frombuffer(bytearray(4001), dtype=torch.float32, offset=1)
    assert strida.topk_update(np.ones(1, np.float32), np.full(1, -1), tile).indices == 0


@pytest.mark.parametrize(("dtype", "offset"), [(">f4", 0), ("<f4", 1)])
def test_a_mapped_file_is_not_copied_whole(tmp_path, dtype, offset):
    mapped = np.memmap(tmp_path / "values", dtype, "w+", offset, (64, 512, 512))
    masked = np.ma.array(mapped, mask=False, shrink=True)
    for call in (
        lambda: strida.mean(mapped, 0),
        lambda: strida.var(masked, (1, 2)),
        lambda: strida.argmax(mapped),
        lambda: strida.corr(mapped, mapped[:, :1, :1], 0),
        lambda: strida.median(mapped, 0),
        lambda: strida.topk(mapped, 2),
        lambda: strida.kth_value(mapped, 2, 1),
        lambda: strida.group_reduce(mapped, np.arange(64) % 2, 2),
    ):
        assert peak_bytes(call) < mapped.nbytes / 6
