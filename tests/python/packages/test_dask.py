"""strida.dask beside strida on the whole array."""

import functools
import inspect
import itertools
import pickle
from importlib.util import find_spec

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr

import strida
import strida.dask as sd
from support import assert_same_bits, bfloat16, peak_bytes, random_array, run_python

SHAPE = (11, 4, 6)
UNEVEN = ((0, 3, 1, 0, 2, 4, 1), (4,), (5, 0, 1))
MASK = random_array((11, 1, 6), bool) & (np.arange(6) != 2)
REDUCTIONS = ["sum", "mean", "sum_squares", "prod", "logsumexp", "var", "std", "moments"]
GROUP_OPS = ["sum", "mean", "var", "std", "count", "min", "max"]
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
    nothing = da.from_array(np.ones(0, bool), ((0, 0, 0),))
    check(
        op,
        np.ones(0),
        where=True,
        lazy=da.ones(0, chunks=((0, 0),)),
        lazy_options={"where": nothing},
    )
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
    waves = with_holes(np.complex128)
    for skipna in (False, True):
        check("mean", waves, 0, skipna=skipna)
        check("group_reduce", waves, np.arange(11) // 2, 7, "mean", skipna=skipna)
    days = random_array(SHAPE, np.int64).astype("M8[D]")
    days[5, 1] = "NaT"
    for op, axis in itertools.product(("min", "max", "argmin", "argmax"), (0, None)):
        check(op, days, axis)
        check(op, days, axis, skipna=True)


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std"])
def test_weights(op):
    weights = np.random.default_rng(0).random((11, 1, 6))
    weights[~MASK] = np.nan
    for x, axis in itertools.product((with_holes(), random_array(SHAPE, np.int8)), (0, (1, 2))):
        check(op, x, axis, weights=[[1.0, 2, 3, 4, 5, 6]])
        lazy = {"weights": da.from_array(weights, 5)}
        check(op, x, axis, weights=weights, where=MASK, skipna=True, lazy_options=lazy)
    x, labels = with_holes(np.float64), np.arange(11) // 3
    signed = np.array([0, 0, 0, 5, 1, -1, 4, 4, 9, 7, 0], np.int8)
    for vector, skipna in itertools.product((signed, signed > 0), (False, True)):
        check(op, x, 0, weights=vector, skipna=skipna)
        check("group_reduce", x, labels, 5, op, weights=vector, skipna=skipna)
    check("group_reduce", x, labels, 5, op, weights=weights, where=MASK, skipna=True)


@pytest.mark.parametrize("op", ["comoments", "cov", "corr"])
def test_pairs(op):
    x, y = with_holes(), random_array(SHAPE, np.float32, 1)
    y[3, 3] = np.nan
    lazy = {"y": da.from_array(y, 4)}
    for axis in (None, 0, (0, 2)):
        check(op, x, y=y, axis=axis, lazy_options=lazy)
        check(op, x, y, axis, skipna=True, where=MASK, keepdims=True)
    line = random_array((11, 1, 1), np.int8, 2)
    check(op, x, line, 0, skipna=True, **({} if op == "corr" else {"ddof": 1}))
    check(op, line, y=y, axis=0, lazy=line, lazy_options=lazy)
    check(op, line, y[0].astype(np.float64), (0, 1), lazy=da.from_array(line, 3))
    chunks = ((3, 1, 7), (4,), (5, 1))
    check(op, x[0], y=y, axis=0, lazy=x[0], lazy_options={"y": unknown(y, chunks)})
    masked = {"y": da.ma.masked_greater(lazy["y"], 1), "where": None}
    check(op, x, y=y, axis=0, where=~(y > 1), skipna=True, lazy_options=masked)


@pytest.mark.parametrize("op", GROUP_OPS)
def test_groups(op):
    labels = np.array([3, 0, -1, 3, 3, 1, 0, 0, -5, 1, 3])
    for x in (with_holes(), random_array(SHAPE, np.int8)):
        check("group_reduce", x, labels, 5, op)
        check("group_reduce", x, labels, 5, op, where=MASK, ddof=int(op == "var"))
        masked = np.ma.masked_array(x, np.broadcast_to(~MASK, SHAPE))
        check("group_reduce", masked, labels, 5, op, lazy=da.from_array(masked, 4))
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


LABELS = {
    "scattered": [3, 0, -1, 3, 3, 1, 0, 0, -5, 1, 3],
    "sorted": [1, 1, 2, 2, 2, 5, 6, 6, 6, 6, 7],
    "sorted with gaps": [-1, 0, 0, -1, 1, 1, 1, 4, 4, -1, -1],
    "falling": np.arange(11, dtype=np.uint8)[::-1] // 2,
    "masked": np.ma.masked_equal(np.arange(11, dtype=np.uint64) % 4, 2),
    "one": np.broadcast_to(2, 11),
    "none": [-1] * 11,
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_groups_in_any_order(labels):
    x, weights = with_holes(), np.arange(11) % 3
    for limit in ("128MiB", "100B"):
        with dask.config.set({"array.chunk-size": limit}):
            check("group_quantile", x, labels, 40, 0.3, skipna=True, where=MASK)
            check(
                "group_quantile", random_array(SHAPE, np.int8), labels, 9, [1, 0.4], method="lower"
            )
            check(
                "group_quantile",
                x.T,
                labels,
                9,
                [0.5],
                -1,
                where=MASK.T[:, :, :1],
                lazy=da.from_array(x.T, 2),
            )
            check("group_reduce", x, labels, 40, "std", skipna=True, where=MASK, weights=weights)
            check(
                "group_reduce", x[:, 0, 0], labels, 9, weights=2, lazy=da.from_array(x[:, 0, 0], 1)
            )


def test_group_quantiles_of_lazy_labels_and_masked_or_unknown_chunks():
    x, labels, chunks = with_holes(), np.array(LABELS["scattered"]), ((3, 1, 7), (4,), (5, 1))
    options = {"labels": labels, "size": 5, "q": [0.2, 0.5], "skipna": True}
    check("group_quantile", x, **options, lazy_options={"labels": da.from_array(labels, 4)})
    lazy = {"labels": unknown(labels, chunks[:1])}
    check("group_quantile", x, **options, lazy=unknown(x, chunks), lazy_options=lazy)
    masked = np.ma.masked_array(x, np.broadcast_to(~MASK, SHAPE))
    check("group_quantile", masked, **options, lazy=da.from_array(masked, 4))
    with pytest.raises(IndexError, match="labels"):
        sd.group_quantile(x, labels, 3, 0.5)
    with pytest.raises(ValueError, match="labels"):
        sd.group_quantile(da.from_array(x, 3), labels[1:], 5, 0.5)


@pytest.mark.parametrize("call", [sd.group_reduce, functools.partial(sd.group_quantile, q=0.5)])
@pytest.mark.parametrize(
    "labels",
    [
        np.arange(960) // 7,
        np.arange(960) // 50,
        np.arange(960) // 10 % 12,
        np.arange(960)[::-1] // 7,
    ],
)
def test_a_chunk_of_the_result_reads_only_the_chunks_that_hold_its_groups(call, labels):
    read = set()

    def noted(block, block_id):
        read.add(block_id[0])
        return block

    x = da.ones((960, 3), chunks=(10, 3)).map_blocks(noted, meta=np.zeros((0, 0)))
    result = call(x, labels, labels.max() + 1)
    assert result.numblocks[0] >= 12
    first, end = np.cumsum(result.chunks[0])[4:6]
    result[first:end].compute(scheduler="sync")
    assert read == {*np.flatnonzero((first <= labels) & (labels < end)) // 10}


def test_folds_do_not_rechunk_and_quantiles_keep_to_the_limit(monkeypatch):
    x, sizes = da.from_array(random_array((100, 30, 40), np.float32), (5, 30, 40)), []
    for lazy in (sd.var(x, 0), sd.group_reduce(x, np.arange(100) % 3, 3), *sd.topk(x, 2, 0)):
        assert not any("rechunk" in name for name in lazy.dask.layers)
    quantile = strida.quantile
    monkeypatch.setattr(
        strida, "quantile", lambda x, **o: sizes.append(x.nbytes) or quantile(x, **o)
    )
    with dask.config.set({"array.chunk-size": "100kB"}):
        median = sd.median(x, 0)
    assert_same_bits(median.compute(), np.median(x.compute(), 0))
    assert 50_000 < max(sizes) <= 100_000 and sum(sizes) == x.nbytes


def test_nothing_is_computed_early():
    x = da.zeros((4, 5), chunks=2).map_blocks(lambda _: 1 / 0, meta=np.zeros((0, 0)))
    results = [getattr(sd, op)(x, 0, where=x > 0) for op in REDUCTIONS + EXACT]
    results += [
        sd.topk(x, 2, lengths=x[:, 0].astype(int)),
        sd.group_reduce(x, x[:, 0].astype(int), 2),
        sd.group_quantile(x, x[:, 0].astype(int), 2, 0.5),
        sd.group_quantile(x, [1, 0, 0, 1], 2, 0.5),
    ]
    for result in results:
        with pytest.raises(ZeroDivisionError):
            dask.compute(result)


def test_lazy_containers_stay_lazy():
    broken = da.zeros((4, 5), chunks=2).map_blocks(lambda _: 1 / 0, meta=np.zeros((0, 0)))
    x = xr.DataArray(broken, dims=("row", "column"))
    results = [sd.mean(x, 0, where=x > 0, weights=x), sd.median(x.variable), sd.topk(x, 1)]
    results += [sd.group_reduce(x, x[:, 0].astype(int), 2), sd.var([broken, broken], 0)]
    for result in results:
        with pytest.raises(ZeroDivisionError):
            dask.compute(result)
    check("mean", with_holes(), 1, lazy=xr.DataArray(with_holes()).chunk(3))


@pytest.mark.parametrize("op", ["sum", "mean"])
def test_a_vector_of_weights_runs_along_the_one_axis(op):
    x, weights = random_array((6, 6), np.float64), np.arange(1.0, 7)
    total = weights @ x / (weights.sum() if op == "mean" else 1)
    for axis, vector in [(0, weights), ((-2,), da.from_array(weights, 4))]:
        result = getattr(sd, op)(da.from_array(x, 3), axis, weights=vector)
        np.testing.assert_allclose(result, total, 1e-14)
    check(op, x, None, weights=weights, lazy=da.from_array(x, 3))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, short: sd.group_reduce(x, short.astype(int), 2),
        lambda x, short: sd.group_reduce(x, [0], 2),
        lambda x, short: sd.group_reduce(unknown(x.compute(), -1), np.broadcast_to(0, 2), 2),
        lambda x, short: sd.sum(x, 0, weights=short),
        lambda x, short: sd.cov(short[:, None], x, 0),
        lambda x, short: sd.sum(x, weights=short[:, None]),
        lambda x, short: sd.max(x, 1, where=short[:, None] > 0),
        lambda x, short: sd.median(x, 1, where=short[:, None] > 0),
        lambda x, short: sd.sum(unknown(x.compute(), -1), where=np.broadcast_to(True, (2, 4))),
        lambda x, short: sd.topk(x, 1, lengths=short.astype(int)).values,
        lambda x, short: sd.topk(x, 1, lengths=[2]).values,
    ],
)
def test_a_wrong_length_is_found_among_chunks_of_unknown_size(call):
    with pytest.raises(ValueError, match=r"(labels|weights|where|lengths|y): expected"):
        call(unknown(np.ones((6, 4)), (3, 4)), unknown(np.ones(2), 1)).compute()


@pytest.mark.parametrize("op", [*REDUCTIONS, *EXACT, "topk"])
def test_a_mask_acts_as_where(op):
    x, present = random_array(SHAPE, np.float64), np.broadcast_to(MASK, SHAPE).copy()
    present[:4] = True
    masked = np.ma.masked_array(np.where(present, x, -9999), ~present)
    some_plain = da.concatenate([da.from_array(x[:4], 3), da.from_array(masked[4:], 3)])
    arguments, other = (2, 0) if op == "topk" else (0,), random_array(SHAPE[1:], bool)
    check(op, x, *arguments, where=present, lazy=masked, lazy_options={"where": None})
    check(op, x, *arguments, where=present & other, lazy=some_plain, lazy_options={"where": other})


def test_masked_weights_and_labels_leave_their_elements_out():
    x = da.from_array(np.array([1.0, 2, 1000]), 2)
    values = np.ma.masked_array([1, 1, 9999], [False, False, True], np.uint16)
    for masked in (values, da.from_array(values, 1)):
        assert sd.mean(x, weights=masked.astype(float)).compute() == 1.5
        assert sd.mean(x, where=masked > 0).compute() == 1.5
        assert sd.group_reduce(x, masked, 2).compute().tolist() == [0, 3]


@pytest.mark.parametrize("op", GROUP_OPS)
def test_many_groups_of_which_each_chunk_has_a_few(op):
    x = np.random.default_rng(0).standard_normal((2, 300))
    shuffled = np.random.default_rng(0).integers(-5, 200, 300)
    for labels in (np.arange(300) // 7, np.arange(300) % 90, shuffled, shuffled % 3):
        check("group_reduce", x, labels, 210, op, 1, lazy=da.from_array(x, (1, 20)))
    check("group_reduce", x, shuffled % 3, 4, op, 1, lazy=da.from_array(x, (2, 110)))
    ends_apart = np.r_[np.arange(290) % 3, [3] * 10]
    check("group_reduce", x, ends_apart, 4, op, 1, lazy=da.from_array(x, (2, 145)))
    check("group_reduce", x, np.full(300, -1), 0, op, 1, lazy=da.from_array(x, (2, 110)))


def test_the_memory_of_groups_follows_the_result():
    x = da.ones((1200, 500), chunks=(30, -1), dtype=np.float32)
    means = sd.group_reduce(x, np.arange(1200) // 5, 240, "mean", skipna=True)
    assert peak_bytes(means.compute) < 4 * means.nbytes


@pytest.mark.skipif(not find_spec("dask.array._array_expr"), reason="this Dask has no planner")
def test_under_query_planning():
    run_python(
        """
        import dask.array as da, numpy as np, strida, strida.dask as sd
        x = np.random.default_rng(0).integers(0, 9, (7, 6)).astype(float)
        calls = [(op, ()) for op in ("sum", "var", "prod", "max", "argmax", "median", "moments")]
        calls += [(op, (0,)) for op in ("mean", "argmin", "median")]
        calls += [("topk", (2,)), ("quantile", ([0.2, 0.5], 1))]
        calls = [(*call, {"where": x[0] > 2}) for call in calls]
        calls += [("corr", (x[:, :1], 0), {})]
        calls += [("mean", (1,), {"weights": x[0], "keepdims": True})]
        calls += [("topk", (2,), {"lengths": np.arange(7)})]
        calls += [("group_reduce", (np.arange(7) // 2, 5, "mean"), {})]
        calls += [("group_reduce", (np.arange(7) % 3, 3, "max"), {})]
        calls += [("group_quantile", (np.arange(7) // 2, 4, 0.5), {})]
        calls += [("group_quantile", (np.arange(7) % 3, 4, [0.5]), {})]
        for op, arguments, options in calls:
            expected = getattr(strida, op)(x, *arguments, **options)
            results = getattr(sd, op)(da.from_array(x, (1, 4)), *arguments, **options)
            pairs = zip(results, expected) if isinstance(expected, tuple) else [(results, expected)]
            for result, wanted in pairs:
                assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), op
                np.testing.assert_allclose(result.compute(), wanted, 1e-14, err_msg=op)
        """,
        DASK_ARRAY__QUERY_PLANNING="True",
    )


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
        (lambda x: sd.sum(x, 0, weights=np.ones(6)), ValueError, "weights: expected 11"),
        (
            lambda x: sd.mean(xr.DataArray(x[:4, :, 0]), weights=xr.DataArray(x[:4, 0, 0])),
            ValueError,
            "dim_1",
        ),
        (lambda x: sd.sum(None), TypeError, "x: expected an array"),
        (lambda x: sd.group_reduce(x, np.zeros(11), 2), TypeError, "labels"),
        (lambda x: sd.group_reduce(x, np.zeros(11, int), -1), ValueError, "size"),
        (lambda x: sd.max(x[:0], 0), ValueError, "empty|no elements"),
        (lambda x: sd.var(x, ddof=1, weights=x), ValueError, "ddof"),
        (lambda x: sd.cov(x, x[:3]), ValueError, "y: expected an extent"),
        (lambda x: sd.var(x, ddof=-1), ValueError, "ddof"),
        (lambda x: sd.quantile(x, 1.5), ValueError, "q"),
        (lambda x: sd.topk(x, -1), ValueError, "k"),
        (lambda x: sd.topk(x, 1, lengths=[1, 2]), ValueError, "lengths"),
        (lambda x: sd.topk(x, 1, 0, bitmask=np.ones((11, 4, 1), "i")), ValueError, "bitmask"),
        (lambda x: sd.group_reduce(x, [0, 1], 2), ValueError, "labels: expected 11"),
        (lambda x: sd.group_reduce(x, np.arange(11), 10), IndexError, "10"),
        (lambda x: sd.group_reduce(x, da.arange(11), 10).compute(), IndexError, "10"),
        (lambda x: sd.group_reduce(x, np.arange(11), 11, "prod"), ValueError, "op"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call(da.from_array(with_holes(), UNEVEN))
