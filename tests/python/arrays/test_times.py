"""datetime64 and timedelta64. NumPy sorts NaT last, and lets it win in min and max."""

import datetime

import numpy as np
import pandas as pd
import pytest

import strida
from support import assert_same_bits


@pytest.fixture(params=[("M8[ns]", True), ("M8[D]", False), (">m8[s]", True)], ids=str)
def x(request):
    dtype, has_nat = request.param
    random = np.random.default_rng(0)
    counts = random.choice([-(2**63) + 1, -5, 0, 3, 2**62 + 1, 2**63 - 1], (9, 6))
    if has_nat:
        counts[random.random(counts.shape) < 0.15] = -(2**63)
    return counts.view(dtype.lstrip(">")).astype(dtype).T


def native(array):
    return np.asarray(array).astype(array.dtype.newbyteorder("="))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_extremes(x, op, axis):
    expected = getattr(np, op)(native(x), axis)
    assert_same_bits(getattr(strida, op)(x, axis), expected)
    out = np.zeros_like(expected)
    assert getattr(strida, op)(x, axis, out=out) is out
    assert_same_bits(out, expected)


def test_selection(x):
    ordered = np.sort(native(x))
    values, indices = strida.topk(x, 7, largest=False)
    assert_same_bits(indices, np.argsort(native(x), kind="stable")[:, :7])
    assert_same_bits(values, ordered[:, :7])
    assert_same_bits(strida.topk(x, 4).values, ordered[:, :-5:-1])
    assert_same_bits(strida.kth_value(x, 2, largest=True), ordered[:, -2])
    padded = strida.topk(x, 2, lengths=[1] * 6).values
    assert_same_bits(padded[:, 0], native(x[:, 0]))
    assert np.isnat(padded[:, 1]).all()


def test_moves(x):
    expected = native(x)
    taken = strida.mesh_take(x, {0: [4, -1]}, mode="skip")
    assert_same_bits(taken[0], expected[4])
    assert np.isnat(taken[1]).all()
    assert_same_bits(strida.flatten([x, x[0]]), np.concatenate([expected.ravel(), expected[0]]))
    assert strida.mesh_set(x, {0: [1, 0]}, x[:2]) is x
    assert_same_bits(native(x[:2]), expected[1::-1])
    strida.unflatten(expected.ravel("F"), [x], order="F")
    assert_same_bits(native(x), expected)


def test_single_times_take_the_unit_of_x():
    days = np.zeros(3, "M8[D]")
    strida.mesh_set(days, {0: [0, 1]}, ["2020-02-29", "NaT"])
    strida.mesh_set(days, {0: [2]}, datetime.date(1999, 1, 2))
    padded = strida.mesh_take(days, {0: range(4)}, mode="skip", fill=np.datetime64("2001-03"))
    assert padded.astype(str).tolist() == ["2020-02-29", "NaT", "1999-01-02", "2001-03-01"]
    assert strida.max(pd.Series(days[::2])) == days[0]
    exact = pd.Timestamp("2020-01-01 00:00:00.000000001")
    assert strida.mesh_set(np.zeros(1, "M8[ns]"), {}, exact)[0] == exact.to_numpy()


FINE = "2020-01-01T00:00:00.000000001"
MIXED_UNITS = [np.datetime64("9999-12-31"), np.datetime64(FINE)]


def test_each_of_several_times_is_converted_from_its_own_unit():
    given = ["9999-12-31", "2020-01-01T00:00:01.000000000"]
    expected = ["9999-12-31T00:00:00", "2020-01-01T00:00:01"]
    for values in given, [*map(np.datetime64, given)], [datetime.date.max, pd.Timestamp(given[1])]:
        assert strida.mesh_set(np.zeros(2, "M8[s]"), {}, values).astype(str).tolist() == expected
    longest = strida.mesh_set(np.zeros(1, "m8[D]"), {}, datetime.timedelta(2**29))
    assert longest.view(np.int64) == 2**29


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: strida.mesh_set(x, {}, "2020-01-01T00:00:00.0000000001"), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, np.datetime64("2500")), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, ["9999-12-31", FINE]), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, np.array([FINE, "9999-12-31"])), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, "9999-12-31T00:00:00.000000001"), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, MIXED_UNITS), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, [datetime.date.max, FINE]), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, np.array(MIXED_UNITS, object)), ValueError, "fit"),
        (
            lambda x: strida.mesh_set(x.view("m8[us]"), {}, datetime.timedelta(2**29)),
            ValueError,
            "fit",
        ),
        (
            lambda x: strida.mesh_take(x, {0: [2]}, mode="skip", fill="9999-12-31"),
            ValueError,
            "fit",
        ),
        (lambda x: strida.mesh_set(x.view("m8[s]"), {}, str(2**64)), ValueError, "fit"),
        (lambda x: strida.max(MIXED_UNITS), ValueError, "fit"),
        (lambda x: strida.max([MIXED_UNITS[:1], MIXED_UNITS[1:]]), ValueError, "fit"),
        (lambda x: strida.flatten([x, MIXED_UNITS]), ValueError, "fit"),
        (lambda x: strida.unflatten(MIXED_UNITS, [x]), ValueError, "fit"),
        (lambda x: strida.topk_update(x, np.full(2, -1), MIXED_UNITS), ValueError, "fit"),
        (lambda x: strida.max(pd.DataFrame(dict(enumerate(MIXED_UNITS)), [0])), ValueError, "fit"),
        (lambda x: strida.mesh_set(x, {}, np.timedelta64(1, "s")), TypeError, "timedelta"),
        (lambda x: strida.mesh_set(x, {}, 5), TypeError, "int64"),
        (lambda x: strida.mesh_add(x, {}, x), TypeError, "datetime64"),
        (lambda x: strida.max(x, out=np.zeros((), np.int64)), TypeError, "out"),
        (lambda x: strida.flatten([x, x.astype("M8[s]")]), TypeError, r"tensors\[1\]"),
        (lambda x: strida.min(x, 1), ValueError, "axis"),
    ],
)
def test_bad_calls(call, error, words):
    x = np.zeros(2, "M8[ns]")
    with pytest.raises(error, match=words):
        call(x)
    assert not x.view(np.int64).any()


def test_nat_can_be_skipped_and_elements_left_out():
    days = np.array([["2020-01-05", "NaT", "2020-01-02"], ["NaT", "NaT", "2021-01-01"]], "M8[D]")
    options = {"where": [True, True, False], "skipna": True}
    for extreme in (strida.min, strida.max):
        assert extreme(days, 1, **options).astype(str).tolist() == ["2020-01-05", "NaT"]
    assert strida.argmax(days, 1, skipna=True).tolist() == [0, 2]
    assert strida.argmin(days, 1, **options).tolist() == [0, -1]
    assert strida.count(days, 1).tolist() == [2, 1]
    values, indices = strida.topk(days, 2, skipna=True)
    assert indices.tolist() == [[0, 2], [2, -1]] and np.isnat(values[1, 1])
    with pytest.raises(TypeError, match="max: where: expected type bool"):
        strida.max(days, where=[1, 0, 1], skipna=True)


def test_a_running_topk_of_times():
    spans = np.array([5, "NaT", 2, 9], "m8[s]")
    values, ids = np.zeros(4, spans.dtype), np.full(4, -1)
    strida.topk_update(values, ids, spans[2:], first_id=2, largest=False)
    strida.topk_update(values, ids, spans[:2], largest=False, skipna=True)
    assert ids.tolist() == [2, 0, 3, -1]
    np.testing.assert_array_equal(values, spans[[2, 0, 3, 1]])
