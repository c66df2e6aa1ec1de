"""strida.dask beside strida on the whole array."""

import inspect
import itertools
import pickle

import dask
import dask.array as da
import numpy as np
import pytest

import strida
import strida.dask as sd
from support import assert_same_bits, bfloat16, random_array

SHAPE = (11, 4, 6)
UNEVEN = ((0, 3, 1, 0, 2, 4, 1), (4,), (5, 0, 1))
MASK = random_array((11, 1, 6), bool) & (np.arange(6) != 2)
REDUCTIONS = ["sum", "mean", "sum_squares", "prod", "logsumexp", "var", "std", "moments"]
EXACT = ["min", "max", "abs_max", "argmin", "argmax", "count", "median"]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def with_holes(dtype=np.float32):
    x = random_array(SHAPE, dtype)
    x[:, 0, 0] = x[:4, 1] = x[7, 2, 3] = np.nan
    return x


def unknown(x, chunks):
    """The array, with chunk sizes on its first axis that are not known."""
    lazy = da.from_array(x, chunks)
    return lazy[da.ones(len(x), dtype=bool, chunks=lazy.chunks[:1])]


def check(op, x, /, *arguments, lazy=None, lazy_options=None, **options):
    expected = getattr(strida, op)(x, *arguments, **options)
    lazy = da.from_array(x, UNEVEN) if lazy is None else lazy
    results = getattr(sd, op)(lazy, *arguments, **options | (lazy_options or {}))
    if not isinstance(expected, tuple):
        results, expected = [results], [expected]
    for result, actual, wanted in zip(results, dask.compute(*results), expected, strict=True):
        note = f"{op} {arguments} {options}"
        assert result.dtype == actual.dtype == wanted.dtype, note
        assert actual.shape == wanted.shape, note
        assert not (abs(np.subtract(result.shape, wanted.shape)) > 0).any(), note
        if op in [*EXACT, "topk", "quantile"] or wanted.dtype.kind in "iub":
            np.testing.assert_array_equal(actual, wanted, note)
        else:
            error = 1e-5 if wanted.itemsize < 8 or wanted.dtype == np.complex64 else 1e-13
            np.testing.assert_allclose(
                actual.astype("D"), wanted.astype("D"), error, error, True, note
            )


def test_the_signatures_are_those_of_strida():
    assert strida.dask is sd
    for name in sd.__all__:
        ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (sd, strida))
        assert {(p.name, p.kind, p.default) for p in ours.values()} == {
            (p.name, p.kind, p.default) for p in theirs.values()
        }


@pytest.mark.parametrize("op", REDUCTIONS + EXACT)
def test_reductions_of_uneven_and_empty_chunks(op):
    x, skip = with_holes(), {} if op == "count" else {"skipna": True}
    for axis in [None, 0, -1] + [(0, 2), ()] * (not op.startswith("arg")):
        check(op, x, axis)
        check(op, x, axis, keepdims=True, **skip)
    check(op, x, 0, where=MASK)
    check(op, x, where=MASK, lazy_options={"where": da.from_array(MASK, 4)}, **skip)
    check(op, x, where=np.broadcast_to(False, SHAPE))
    check(op, random_array(SHAPE, np.float64, special=True), 0, **skip)
    check(op, x[:0], 0, where=True, lazy=da.from_array(x[:0]))
    check(op, np.array(2.5), lazy=da.from_array(np.array(2.5)))
    if op != "abs_max":
        for dtype in (np.int8, np.uint64, bool):
            check(op, random_array(SHAPE, dtype), 0, where=MASK)


@pytest.mark.parametrize("op", REDUCTIONS + EXACT)
def test_chunks_of_unknown_size(op):
    x = with_holes()
    chunks = ((3, 1, 7), (4,), (5, 1))
    for axis in (None, 0, 2):
        masks = {"where": unknown(x == x, chunks)}
        check(op, x, axis, lazy=unknown(x, chunks), where=x == x, lazy_options=masks)
    check(op, x, 0, lazy=unknown(x, chunks), where=MASK[0])


def test_types():
    check("sum", random_array(SHAPE, np.int16), 0, dtype=np.int8)
    check("sum", random_array(SHAPE, np.int16), 0, dtype=np.float32)
    check("prod", random_array(SHAPE, np.int16), 0, dtype=np.float64)
    check("var", with_holes(), 0, dtype=np.float64, ddof=1.5, skipna=True)
    check("std", with_holes(), 0, ddof=7, skipna=True)
    for op, dtype in itertools.product(("sum", "mean"), (bfloat16, np.float16, np.complex64)):
        check(op, random_array(SHAPE, dtype), 0, where=MASK)
    days = random_array(SHAPE, np.int64).astype("M8[D]")
    days[5, 1] = "NaT"
    for op, axis in itertools.product(("min", "max", "argmin", "argmax"), (0, None)):
        check(op, days, axis)
        check(op, days, axis, skipna=True)


@pytest.mark.parametrize("op", ["sum", "mean"])
def test_weights(op):
    weights = np.random.default_rng(0).random((11, 1, 6))
    weights[~MASK] = np.nan
    for x, axis in itertools.product((with_holes(), random_array(SHAPE, np.int8)), (0, (1, 2))):
        check(op, x, axis, weights=[1.0, 2, 3, 4, 5, 6])
        lazy = {"weights": da.from_array(weights, 5)}
        check(op, x, axis, weights=weights, where=MASK, skipna=True, lazy_options=lazy)


@pytest.mark.parametrize("op", ["sum", "mean", "count", "min", "max"])
def test_groups(op):
    labels = np.array([3, 0, -1, 3, 3, 1, 0, 0, -5, 1, 3])
    for x in (with_holes(), random_array(SHAPE, np.int8)):
        check("group_reduce", x, labels, 5, op)
        check("group_reduce", x, labels[:6].tolist(), 4, op, -1, skipna=True)
        check("group_reduce", x, np.broadcast_to(1, 11), 2, op)
        lazy = {"labels": da.from_array(labels, 4)}
        check("group_reduce", x, labels=labels, size=4, op=op, skipna=True, lazy_options=lazy)
    chunks = ((3, 1, 7), (4,), (5, 1))
    lazy = {"labels": unknown(labels, chunks[:1])}
    check(
        "group_reduce", x, labels=labels, size=4, op=op, lazy=unknown(x, chunks), lazy_options=lazy
    )


@pytest.mark.parametrize("largest", [True, False])
def test_topk_keeps_the_ties_of_the_whole_row(largest):
    x = with_holes()
    for k, best_first in itertools.product((0, 1, 4, 20), (True, False)):
        check("topk", x, k, 0, largest=largest, sorted=best_first)
        check("topk", x, k, 0, largest=largest, sorted=best_first, where=MASK, skipna=True)
    check("topk", x, 3, 0, largest=largest, lazy=unknown(x, 4), index_dtype="int32")
    check("topk", x, 3, 0, largest=largest, lengths=random_array(SHAPE[1:], np.int8), where=MASK)
    rows = random_array((5, 100), np.int8)
    words = np.random.default_rng(0).integers(-(2**31), 2**31, (5, 5), np.int32)
    check("topk", rows, 70, largest=largest, bitmask=words, lazy=da.from_array(rows, (2, 37)))


@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_quantiles(method):
    for q, axis in itertools.product((0.3, [0.9, 0.2]), (0, (0, 2), 1, None)):
        check("quantile", with_holes(), q, axis, method=method, skipna=True, where=MASK[0])
        check("quantile", random_array(SHAPE, np.int8), q, axis, method=method, keepdims=True)


def test_only_quantiles_rechunk_and_they_keep_to_the_limit(monkeypatch):
    x, sizes = da.from_array(random_array((100, 30, 40), np.float32), (5, 30, 40)), []
    for lazy in (sd.var(x, 0), sd.group_reduce(x, np.arange(100) % 3, 3), *sd.topk(x, 2, 0)):
        assert not any("rechunk" in name for name in lazy.dask.layers)
    with dask.config.set({"array.chunk-size": "100kB"}):
        median = sd.median(x, 0)
    quantile = strida.quantile
    monkeypatch.setattr(
        strida, "quantile", lambda x, **o: sizes.append(x.nbytes) or quantile(x, **o)
    )
    assert_same_bits(median.compute(), np.median(x.compute(), 0))
    assert 50_000 < max(sizes) <= 100_000 and sum(sizes) == x.nbytes


def test_nothing_is_computed_early():
    x = da.zeros((4, 5), chunks=2).map_blocks(lambda _: 1 / 0, meta=np.zeros((0, 0)))
    results = [getattr(sd, op)(x, 0, where=x > 0) for op in REDUCTIONS + EXACT]
    results += [
        sd.topk(x, 2, lengths=x[:, 0].astype(int)),
        sd.group_reduce(x, x[:, 0].astype(int), 2),
    ]
    for result in results:
        with pytest.raises(ZeroDivisionError):
            dask.compute(result)


def test_hard_data():
    def of(op, x, **options):
        return getattr(sd, op)(da.from_array(x, len(x) // 40 + 1), **options).compute()

    narrow = (1e4 + np.random.default_rng(0).standard_normal(20_000)).astype(np.float32)
    assert of("var", narrow) == pytest.approx(narrow.var(dtype=np.float64), 1e-6)
    assert of("var", np.full(1000, 0.1)) == 0 and of("std", np.full(1000, 1e308)) == 0
    assert of("std", np.array([1e300, -1e300] * 50)) == pytest.approx(1e300)
    assert of("std", np.repeat([1e300, -1e300], 50)) == pytest.approx(1e300)
    assert of("sum", np.repeat(np.float16([6e4, -6e4, 1]), 100)) == 100
    assert of("prod", np.repeat([1e100, 1e-100], 4000)) == pytest.approx(1)
    assert of("prod", np.repeat([1e100, 0, np.nan], 400), skipna=True) == 0


@pytest.mark.parametrize("op", ["sum", "mean", "var", "prod", "logsumexp"])
def test_the_bits_follow_neither_the_scheduler_nor_the_layout_of_a_chunk(op):
    x = 1 + np.random.default_rng(0).standard_normal((300, 70)) / 100
    lazy = da.from_array(x, (130, 40))
    result = getattr(sd, op)(lazy)
    expected = result.compute()
    assert_same_bits(pickle.loads(pickle.dumps(result)).compute(scheduler="threads"), expected)
    assert_same_bits(getattr(sd, op)(lazy.map_blocks(np.asfortranarray)).compute(), expected)


def test_calls_that_differ_share_no_tasks():
    x = da.from_array(with_holes(), UNEVEN)
    calls = [{}, {"ddof": 1}, {"skipna": True}, {"where": MASK}, {"where": ~MASK}, {"dtype": "d"}]
    assert len({sd.var(x, **options).name for options in calls}) == len(calls)
    assert sd.var(x, where=MASK).name == sd.var(x, where=MASK.copy()).name


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: sd.sum(x, 3), ValueError, "axis"),
        (lambda x: sd.sum(x, out=np.zeros(())), TypeError, "out"),
        (lambda x: sd.sum(x, where=np.ones(5, bool)), ValueError, "where: expected an extent"),
        (lambda x: sd.sum(x, where=np.ones(6)), TypeError, "where"),
        (lambda x: sd.sum(x[0], weights=x), ValueError, "weights: expected at most 2 axes"),
        (lambda x: sd.sum(unknown(x.compute(), 4), where=MASK), ValueError, "compute_chunk_sizes"),
        (lambda x: sd.sum(np.ma.masked_all(3)), TypeError, "masked"),
        (lambda x: sd.max(x[:0], 0), ValueError, "empty|no elements"),
        (lambda x: sd.var(x, ddof=-1), ValueError, "ddof"),
        (lambda x: sd.quantile(x, 1.5), ValueError, "q"),
        (lambda x: sd.topk(x, -1), ValueError, "k"),
        (lambda x: sd.topk(x, 1, lengths=[1, 2]), ValueError, "lengths"),
        (lambda x: sd.topk(x, 1, 0, bitmask=np.ones((11, 4, 1), "i")), ValueError, "bitmask"),
        (lambda x: sd.group_reduce(x, [0, 1], 2), ValueError, "labels: expected 11"),
        (lambda x: sd.group_reduce(x, np.arange(11), 10), IndexError, "10"),
        (lambda x: sd.group_reduce(x, da.arange(11), 10).compute(), IndexError, "10"),
        (lambda x: sd.group_reduce(x, np.arange(11), 11, "var"), ValueError, "op"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call(da.from_array(with_holes(), UNEVEN))
