"""sample and kept_tokens, beside transformers' logits processors in float64, and by each rule."""

import math

import ml_dtypes
import numpy as np
import pytest
import scipy.stats
import torch
from transformers.generation import logits_process

import strida
from support import FLOATS, INTEGERS, assert_same_bits, packed, peak_bytes

NAN, INF = math.nan, math.inf
LAST_UNIFORM = np.nextafter(1.0, 0)
FLOAT8S = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
CUTS = [
    {},
    {"top_k": 1},
    {"top_k": 50},
    {"top_k": 3000},
    {"top_p": 0.3},
    {"top_p": 0.999},
    {"min_p": 0.05},
    {"top_k": 50, "top_p": 0.9},
    {"top_k": 700, "top_p": 0.95, "min_p": 0.01},
    {"top_p": 0.8, "min_p": 0.2},
]
each_cut = pytest.mark.parametrize("cuts", CUTS, ids=str)


def made(*shape, spread=3, dtype=np.float32):
    return (spread * np.random.default_rng(0).standard_normal(shape)).astype(dtype)


def repeated(row, count):
    return np.broadcast_to(row, (count, len(row)))


def drawn(row, **options):
    """The tokens that evenly spread uniforms draw, the first and the last among them."""
    uniform = np.linspace(0, LAST_UNIFORM, 2000)
    ids = strida.sample(repeated(np.float32(row), 2000), uniform=uniform, **options).ids
    assert (np.diff(ids) >= 0).all()
    return np.unique(ids).tolist()


# Each engine's sequence of temperature, top_k, top_p and min_p, which are numbered from 0.
ORDERS = {"transformers": (0, 1, 2, 3), "vllm": (0, 3, 1, 2), "llama.cpp": (1, 2, 3, 0)}


def by_transformers(logits, temperature, top_k=0, top_p=1.0, min_p=0.0, order="transformers"):
    """The probabilities that are left."""
    processors = [
        logits_process.TemperatureLogitsWarper(float(np.float32(temperature))),
        logits_process.TopKLogitsWarper(top_k or logits.shape[-1]),
        logits_process.TopPLogitsWarper(top_p),
        logits_process.MinPLogitsWarper(min_p),
    ]
    scores = torch.from_numpy(logits.astype(np.float64))
    processors = [processors[place] for place in ORDERS[order]]
    return logits_process.LogitsProcessorList(processors)(None, scores).softmax(-1).numpy()


@each_cut
@pytest.mark.parametrize(("length", "spread"), [(7, 1), (300, 3), (5003, 3), (5003, 0.1)])
def test_kept_sets_and_draws_are_those_of_transformers(backend, cuts, length, spread):
    """Each kept token is drawn by the middle of its interval, and with its probability."""
    checked = 0
    for row in made(3, length, spread=spread):
        shares = {cuts.get("top_p", 1.0) + doubt * ("top_p" in cuts) for doubt in (-1e-5, 1e-5)}
        (chances, *others) = (
            by_transformers(row[None], 0.8, **cuts | {"top_p": p})[0] for p in shares
        )
        if others and not np.array_equal(chances, others[0]):  # The cut may fall either way.
            continue
        tokens = np.flatnonzero(chances > 3e-5)
        tokens = tokens[:: len(tokens) // 60 + 1]
        middles = backend.put((chances.cumsum() - chances / 2)[tokens])
        logits = backend.put(np.tile(row, (len(tokens), 1)))
        ids, log_probs = strida.sample(logits, temperature=0.8, uniform=middles, **cuts)
        assert backend.get(ids).tolist() == tokens.tolist()
        np.testing.assert_allclose(backend.get(log_probs), np.log(chances[tokens]), 4e-6, 4e-6)
        checked += 1
    assert checked or cuts["top_p"] == 0.999  # where each token weighs less than the doubt


@each_cut
@pytest.mark.parametrize("order", ORDERS)
def test_kept_tokens_are_those_of_the_processors_in_that_order(backend, cuts, order):
    logits, options = made(6, 1003), {"temperature": 1.7, "order": order, **cuts}
    kept = backend.get(strida.kept_tokens(backend.put(logits), **options))
    shares = (cuts.get("top_p", 1.0) + doubt * ("top_p" in cuts) for doubt in (-1e-5, 1e-5))
    least, most = (packed(by_transformers(logits, **options | {"top_p": p}) > 0) for p in shares)
    assert kept.dtype == np.int32 and not (least & ~kept).any() and not (kept & ~most).any()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", FLOATS + FLOAT8S, ids=str)
def test_under_the_kept_tokens_a_trainer_finds_the_bits_of_a_draw(order, dtype):
    logits, defaults = made(len(CUTS), 9001, dtype=dtype), {"top_k": 0, "top_p": 1.0, "min_p": 0.0}
    settings = {name: [c.get(name, d) for c in CUTS] for name, d in defaults.items()}
    heat = np.linspace(0, 3, len(CUTS))
    settings |= {"temperature": heat, "order": order, "where": made(9001) > -4}
    ids, reported = strida.sample(logits, seed=1, **settings)
    kept = strida.kept_tokens(logits.copy("F"), **settings)
    assert_same_bits(strida.log_probs(logits, ids, temperature=heat, bitmask=kept), reported)
    assert_same_bits(strida.token_scores(logits, ids, temperature=heat, bitmask=kept)[0], reported)


@pytest.mark.parametrize("cuts", [CUTS[0], CUTS[2], CUTS[8], {"top_p": 0.9}], ids=str)
@pytest.mark.parametrize("varying", ["row", "seed", "step"])
def test_seeded_draws_pass_a_chi_square_test(cuts, varying):
    row, count = made(100, spread=0.7), 20_000
    source = {"seed": 7} | ({} if varying == "row" else {varying: np.arange(count)})
    if varying == "step":
        source["seed"] = np.full(count, 7)
    counts = np.bincount(strida.sample(repeated(row, count), **source, **cuts).ids, minlength=100)
    chances = by_transformers(row[None], 1, **cuts)[0]
    assert np.array_equal(counts > 0, chances > 0)
    assert scipy.stats.chisquare(counts[counts > 0], count * chances[counts > 0]).pvalue > 1e-3


def philox(key, counter):
    """The first word of Philox4x32-10, for a key of 64 bits and a counter of 128."""
    a, b, c, d = (counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96))
    for turn in range(10):
        low, high = key + turn * 0x9E3779B9, (key >> 32) + turn * 0xBB67AE85
        first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
        words = second >> 32 ^ b ^ low, second, first >> 32 ^ d ^ high, first
        a, b, c, d = (word & 0xFFFFFFFF for word in words)
    return a


@pytest.mark.parametrize(
    ("seed", "step"), [(0, 0), (5, 2**40 + 3), (-1, -2), (2**63, 2**64 - 1), (2**70 + 9, -(2**65))]
)
def test_a_seed_gives_its_uniform_by_philox(seed, step):
    assert (philox(0, 0), philox(2**64 - 1, 2**128 - 1)) == (0x6627E8D5, 0x408F276D)
    flat = np.zeros((3, 2, 4096), np.float32).transpose(1, 0, 2)  # A token is 12 bits of a uniform.
    expected = [philox(seed % 2**64, step % 2**64 + (row << 64)) >> 20 for row in range(6)]
    assert strida.sample(flat, seed=seed, step=step).ids.ravel().tolist() == expected
    seeds, steps = (np.full((2, 3), number % 2**64, np.uint64) for number in (seed, step))
    assert (strida.sample(flat, seed=seeds, step=steps).ids == expected[0]).all()
    assert (strida.sample(flat, seed=[[seed] * 3] * 2, step=step).ids == expected[0]).all()
    assert strida.sample(flat, seed=seeds[0, 0, ...], step=steps).ids.ravel().tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_request_draws_the_same_alone_in_any_batch_and_on_any_threads(backend, threads, dtype):
    logits = made(len(CUTS), 70_001, dtype=dtype)
    defaults = {"top_k": 0, "top_p": 1.0, "min_p": 0.0}
    settings = {name: np.array([c.get(name, d) for c in CUTS]) for name, d in defaults.items()}
    settings |= {
        "seed": np.arange(10) * 999,
        "step": np.arange(10),
        "temperature": np.arange(10) / 4,
    }
    settings["temperature"][:2] = 0.25, 0

    def results(rows):
        chosen = {name: backend.put(values[rows]) for name, values in settings.items()}
        return [*map(backend.get, strida.sample(backend.put(logits[rows]), **chosen))]

    threads(1)
    expected = results(slice(None))
    for count in (1, 2, 5):
        threads(count)
        for rows in (slice(None, None, -1), [7, 7, 4], np.arange(10).reshape(2, 5).T):
            for part, whole in zip(results(rows), expected, strict=True):
                assert_same_bits(part, whole[rows])
        for row in range(10):
            numbers = {name: values[row].item() for name, values in settings.items()}
            alone = strida.sample(backend.put(logits[row]), **numbers)
            for part, whole in zip(alone, expected, strict=True):
                assert_same_bits(backend.get(part), whole[row])


@each_cut
def test_the_layout_and_the_type_change_nothing(cuts):
    logits = made(6, 4001, dtype=ml_dtypes.float8_e5m2)  # which every other type holds exactly
    expected = strida.sample(logits.astype(np.float32), seed=1, **cuts)
    for dtype in [*FLOATS[:3], FLOAT8S[1]]:
        same = logits.astype(dtype)
        backwards = same[::-1, ::-1].copy()[::-1, ::-1]
        for view in (same, same.copy("F"), backwards, same.repeat(3, 1)[:, ::3]):
            for part, whole in zip(strida.sample(view, seed=1, **cuts), expected, strict=True):
                assert_same_bits(part, whole)


@pytest.mark.parametrize("dtype", FLOATS + FLOAT8S, ids=str)
def test_without_cuts_the_log_probability_has_the_bits_of_log_probs(dtype):
    logits, temperature = made(9, 20_011, dtype=dtype), np.linspace(0.1, 3, 9)
    for options in ({}, {"where": made(20_011) > 1}, {"bitmask": packed(made(9, 20_011) > -2)}):
        ids, reported = strida.sample(logits, temperature=temperature, seed=3, **options)
        assert reported.dtype == (np.float64 if dtype == np.float64 else np.float32)
        again = strida.log_probs(logits.copy("F"), ids, temperature=temperature, **options)
        assert_same_bits(reported, again)


def test_the_cuts_at_their_edges():
    row = np.log([1, 4, 2, 4, 1, 4])
    assert drawn(row, top_k=2) == [1, 3]
    assert drawn(row, top_k=5) == [0, 1, 2, 3, 5]
    for everything in (0, -3, 6, 10**30):
        assert drawn(row, top_k=everything) == [0, 1, 2, 3, 4, 5]
    assert drawn(row, top_p=0) == [1]
    assert drawn(row, top_p=0.5) == [1, 3]  # which reach the share exactly
    assert drawn(row, top_p=0.51) == [1, 3, 5]
    assert drawn(row, top_k=3, top_p=0.6) == [1, 3]  # a share of what top_k left
    assert drawn(row, top_p=0.6, min_p=0.9) == [1, 3, 5]  # min_p comes last
    assert drawn(row, min_p=1) == [1, 3, 5]
    assert drawn(row, min_p=0.49) == [1, 2, 3, 5]
    assert drawn(row, min_p=0.49, temperature=0.5) == [1, 3, 5]
    assert drawn([-0.0, 0.0, -0.0], top_k=2) == [0, 1]


def test_a_draw_is_the_first_token_that_exceeds_the_uniform():
    uniform = [0, 0.2499, 0.25, 0.5, LAST_UNIFORM]
    logits = repeated(np.float32([-INF, 5, 5, -INF, 5, 5, -INF]), 5)
    ids, log_probs = strida.sample(logits, uniform=uniform)
    assert ids.tolist() == [1, 1, 2, 4, 5] and log_probs == pytest.approx(-math.log(4))


@each_cut
def test_extreme_rows(cuts):
    assert drawn([3e38, -3e38, 3e38, 1], **cuts, temperature=1e-30) in ([0, 2], [0])
    assert drawn([-3e38, -INF, -3.1e38], **cuts) == [0]
    assert drawn([-INF, 7], **cuts, temperature=3e38) == [1]
    few = cuts.get("top_k") == 1 or cuts.get("top_p") == 0.3
    assert drawn([0, INF, 3e38, INF], **cuts) == ([1] if few else [1, 3])


def test_tokens_at_infinity_share_the_weight():
    ids, log_probs = strida.sample(repeated(np.float32([INF, 0, INF]), 2), uniform=[0.49, 0.51])
    assert ids.tolist() == [0, 2] and log_probs == pytest.approx(-math.log(2))


@each_cut
def test_temperature_0_is_argmax(cuts):
    logits = made(5, 999).round()
    for zero in (0, -0.0, 1e-60, np.zeros(5, np.float16)):
        ids, log_probs = strida.sample(logits, temperature=zero, **cuts)
        assert_same_bits(ids, logits.argmax(1))
        assert_same_bits(log_probs, np.zeros(5, np.float32))


@each_cut
@pytest.mark.parametrize("share", [0.001, 0.5])
def test_masks_drop_tokens_whatever_they_hold(backend, cuts, share):
    logits, random = made(8, 3001), np.random.default_rng(1)
    first, second = random.random(3001) < 0.7, random.random((8, 3001)) < share
    expected = strida.sample(np.where(first & second, logits, -INF), seed=2, mode="skip", **cuts)
    spoiled = backend.put(np.where(first & second, logits, np.float32([NAN, INF] * 4)[:, None]))
    spare_words = np.pad(packed(second), ((0, 0), (0, 3)), constant_values=-1)
    spare_words[:, 93] |= -1 << 25  # bits beyond the row
    for masks in (
        {"where": first & second},
        {"bitmask": packed(first & second)},
        {"where": first, "bitmask": spare_words},
    ):
        masks = {name: backend.put(mask) for name, mask in masks.items()}
        for part, whole in zip(
            strida.sample(spoiled, seed=2, mode="skip", **masks, **cuts), expected, strict=True
        ):
            assert_same_bits(backend.get(part), whole)


def test_a_nucleus_may_be_two_million_tokens():
    flat = np.zeros(2_000_000, np.float32)
    for cuts, kept in [({}, 2e6), ({"top_p": 0.75}, 1.5e6), ({"top_k": 10**6, "top_p": 0.5}, 5e5)]:
        token, log_prob = strida.sample(flat, uniform=LAST_UNIFORM, **cuts)
        assert abs(token + 1 - kept) <= 20 and log_prob == pytest.approx(-math.log(token + 1))
    flat[0] = 14  # The others are light, and together hold most of the weight.
    token, _ = strida.sample(flat, uniform=0.9)
    assert token == pytest.approx(0.9 * (math.exp(14) + 2e6) - math.exp(14), abs=33)


def test_no_table_is_made():
    logits = made(64, 20_000)
    assert peak_bytes(lambda: strida.sample(logits, top_p=0.9, seed=1)) < logits.nbytes / 10


BAD_SETTINGS = [
    *(("temperature", bad) for bad in (-1e-9, INF, 1e39, NAN)),
    *((name, bad) for name in ("top_p", "min_p") for bad in (-1e-9, 1 + 1e-9, NAN)),
    *(("uniform", bad) for bad in (-1e-9, 1.0, NAN)),
]


def assert_only_the_middle_row_fails(ids, log_probs):
    assert ids.tolist() == [1, -1, 1]
    assert np.array_equal(log_probs, [0, NAN, 0], equal_nan=True)


def assert_blames_the_middle_row(cause, logits, **options):
    assert_only_the_middle_row_fails(*strida.sample(logits, **options, mode="skip"))
    for order in "<>":  # The other byte order is served through a copy.
        out = np.full(3, 7, order + "i8"), np.full(3, 7, order + "f4")
        with pytest.raises(ValueError, match=f"^sample: .*{cause}.* in row 1;"):
            strida.sample(logits, **options, out=out)
        assert_only_the_middle_row_fails(*out)
    with pytest.raises(ValueError, match=cause):
        strida.sample(logits, **options)


@pytest.mark.parametrize(("name", "bad"), BAD_SETTINGS)
def test_a_bad_setting_is_an_error_that_an_array_can_skip(backend, name, bad):
    logits = backend.put(np.float32([[-INF, 0]] * 3))
    with pytest.raises(ValueError, match=f"^sample: {name}: expected"):
        strida.sample(logits, **{"uniform": 0.5, name: bad})
    settings = {"uniform": 0.5, name: backend.put(np.array([0.5, bad, 0.5]))}
    drawn = strida.sample(logits, **settings, mode="skip")
    assert_only_the_middle_row_fails(*map(backend.get, drawn))
    strida.synchronize()
    with pytest.raises(ValueError, match=f"{name}: expected .* in row 1;"):
        strida.sample(logits, **settings)
        strida.synchronize()


@each_cut
@pytest.mark.parametrize("temperature", [0, 1])
def test_a_row_that_cannot_be_served_leaves_the_others(cuts, temperature):
    logits = np.full((3, 500), -INF, np.float32)
    logits[::2, 1] = 0
    options = {"seed": 0, "temperature": temperature, **cuts}
    assert_blames_the_middle_row("no token left", logits, **options)
    logits[1, 1] = 0
    assert_blames_the_middle_row(
        "no token left", logits, where=[[True], [False], [True]], **options
    )
    logits[1, 499] = NAN
    assert_blames_the_middle_row("NaN", logits, **options)


def test_without_a_seed_every_call_and_row_draws_afresh(backend):
    flat, temperature = backend.put(np.zeros((9, 10_000), np.float32)), [0] + [1] * 8
    ids = np.array(
        [backend.get(strida.sample(flat, temperature=temperature).ids) for _ in range(2)]
    )
    assert not ids[:, 0].any() and len(np.unique(ids[:, 1:])) > 12


def test_settings_and_bitmasks_broadcast(backend):
    logits, words = backend.put(made(2, 3, 70)), packed(made(3, 70) > -2)
    top_p, seeds, top_k = np.array([[0.5], [0.9]]), np.arange(3), np.arange(6).reshape(2, 3, 1)
    small = {"top_p": top_p, "seed": seeds, "top_k": top_k, "bitmask": words.view(np.uint32)}
    whole = {"top_k": top_k[..., 0], "bitmask": np.stack([words, words])}
    whole |= {"top_p": top_p.repeat(3, 1), "seed": np.stack([seeds, seeds])}
    results = (
        strida.sample(logits, **{name: backend.put(value) for name, value in options.items()})
        for options in (small, whole)
    )
    for part, expected in zip(*results, strict=True):
        assert_same_bits(backend.get(part), backend.get(expected))


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="mode: expected 'raise' or 'skip'"):
        strida.sample(np.zeros(3), seed=0, mode="ignore")


def test_a_uniform_of_24_zero_bits_does_not_draw_an_unlikely_first_token():
    assert philox(12121362, 0) >> 8 == 0
    assert strida.sample([-30.0, 0.0], seed=12121362).ids == 1


def test_empty_batches_and_rows():
    ids, log_probs = strida.sample(np.zeros((0, 2, 5), np.float16), seed=0)
    assert (ids.shape, ids.dtype, log_probs.shape, log_probs.dtype) == ((0, 2), "i8", (0, 2), "f4")
    ids, log_probs = strida.sample(np.zeros((2, 0)), seed=0, mode="skip")
    assert ids.tolist() == [-1, -1] and np.isnan(log_probs).all()


@pytest.mark.parametrize("integer", INTEGERS, ids=str)
def test_settings_of_every_type(integer):
    logits, real = made(3, 200), (FLOATS + FLOAT8S)[INTEGERS.index(integer) % 6]
    numbers = {"temperature": 1.5, "top_k": 100, "top_p": 0.875, "min_p": 2**-6, "step": 3}
    expected = strida.sample(logits, seed=[9] * 3, **numbers)
    typed = {
        n: np.full(6, v, integer if type(v) is int else real)[::-2] for n, v in numbers.items()
    }
    for settings in (
        typed,
        {name: values[0, ...] for name, values in typed.items()},
        {name: values[0] for name, values in typed.items()},
        {name: [value] * 3 for name, value in numbers.items()},
    ):
        result = strida.sample(logits, seed=np.full(3, 9, integer), **settings)
        assert_same_bits(result.ids, expected.ids)
        assert_same_bits(result.log_probs, expected.log_probs)
    assert_same_bits(
        strida.sample(logits, uniform=np.full(3, 0.75, real)).ids,
        strida.sample(logits, uniform=0.75).ids,
    )


def test_a_temperature_is_rounded_to_float32():
    logits = made(3, 200, dtype=np.float64)
    results = (strida.sample(logits, temperature=t, seed=0) for t in (0.7, np.float32(0.7)))
    assert_same_bits(*(result.log_probs for result in results))


def test_jax_arrays_and_mixed_frameworks():
    import jax.numpy as jnp

    logits, top_p = made(4, 300), np.float32([0.2, 0.5, 0.9, 1])
    expected = strida.sample(logits, top_p=top_p, seed=np.arange(4))
    ids, log_probs = strida.sample(
        jnp.asarray(logits), top_p=jnp.asarray(top_p), seed=torch.arange(4)
    )
    assert isinstance(ids, jnp.ndarray) and ids.tolist() == expected.ids.tolist()
    assert_same_bits(np.asarray(log_probs), expected.log_probs)
    scores = strida.log_probs(jnp.asarray(logits), ids)
    assert_same_bits(np.asarray(scores), strida.log_probs(logits, expected.ids))


def test_out(backend):
    logits, pair = made(4, 300), (np.zeros(8, np.int64)[::2], np.zeros(4, np.float32))
    out = tuple(map(backend.put, pair))
    result = strida.sample(backend.put(logits), seed=1, out=out)
    for returned, given, expected in zip(result, out, strida.sample(logits, seed=1), strict=True):
        assert returned is given
        assert_same_bits(backend.get(given), expected)


@pytest.mark.parametrize(
    ("error", "name", "options"),
    [
        (ValueError, "order", {"order": "sglang"}),
        (ValueError, "seed", {"uniform": 0.5}),
        (TypeError, "seed", {"seed": 0.5}),
        (TypeError, "seed", {"seed": "one"}),
        (TypeError, "step", {"step": np.zeros(2)}),
        (TypeError, "top_k", {"top_k": 2.0}),
        (ValueError, "top_k", {"top_k": [1, 2, 3]}),
        (TypeError, "top_p", {"top_p": np.ones(2, int)}),
        (ValueError, "min_p", {"min_p": np.ones((2, 2))}),
        (TypeError, "temperature", {"temperature": 1j}),
        (TypeError, "where", {"where": np.ones(40)}),
        (ValueError, "where", {"where": np.ones(39, bool)}),
        (TypeError, "bitmask", {"bitmask": np.ones((2, 2), np.int64)}),
        (ValueError, "bitmask", {"bitmask": np.ones((2, 1), np.int32)}),
        (ValueError, "bitmask", {"bitmask": np.ones((3, 2), np.int32)}),
        (TypeError, "logits", {"logits": np.zeros((2, 40), int)}),
        (ValueError, "logits", {"logits": np.zeros(())}),
    ],
    ids=str,
)
def test_errors_name_the_argument_and_write_nothing(error, name, options):
    out = np.full(2, 7), np.full(2, 7, np.float32)
    with pytest.raises(error, match=f"^sample: {name}: expected"):
        strida.sample(**{"logits": made(2, 40), "seed": 0, "out": out} | options)
    assert all((part == 7).all() for part in out)
