"""log_probs and its gradients, beside float64."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import strida
import strida.torch
from support import FLOATS, INTEGERS, arrays, assert_same_bits, packed, shapes

NAN, INF = math.nan, math.inf


def in_float64(logits, ids, temperature=1.0, where=None):
    """In PyTorch's own operators. `ids` has the logits' rank."""
    scaled = logits.double() / torch.as_tensor(temperature).double()[..., None]
    table = (scaled if where is None else scaled.masked_fill(~where, -INF)).log_softmax(-1)
    return torch.where(ids < 0, 0, table.gather(-1, ids.clamp(min=0)))


def made(*shape, dtype=torch.float32, seed=0):
    return (3 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))).to(dtype)


@given(st.data(), arrays(FLOATS, shapes(1, 1)), st.sampled_from([(), (0,), (1,), (4,)]))
def test_any_layout_type_and_number_of_ids(backend, data, logits, extent):
    random, rows = np.random.default_rng(0), logits.shape[:-1]
    ids = random.integers(-1, min(logits.shape[-1], 127), rows + extent)
    temperature = random.uniform(0.1, 2, rows).astype(np.float32)
    dtype = data.draw(st.sampled_from(INTEGERS))
    ids = np.asarray(abs(ids) % logits.shape[-1] if dtype.kind == "u" else ids)
    given_ids, given_temperature = backend.put(ids.astype(dtype)), backend.put(temperature)
    result = strida.log_probs(backend.put(logits), given_ids, temperature=given_temperature)
    wide, columns = (
        torch.tensor(logits.astype(float)),
        torch.tensor(ids if extent else ids[..., None]),
    )
    expected = in_float64(wide, columns, temperature).numpy().reshape(ids.shape)
    assert backend.get(result).dtype == (np.float64 if logits.dtype == np.float64 else np.float32)
    np.testing.assert_allclose(backend.get(result), expected, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize(
    ("offset", "spread"), [(0, 1), (1e6, 1), (-1e30, 1e25), (0, 1e-3), (0, 1e36)]
)
@pytest.mark.parametrize("temperature", [0.0625, 0.8, 100])
def test_the_error_is_bounded_however_large_the_logits(offset, spread, temperature):
    logits = made(2, 151_936) * spread + offset
    ids = torch.cat([logits.topk(5).indices, torch.arange(100).expand(2, 100)], 1)
    result = strida.log_probs(logits, ids, temperature=temperature).double()
    expected = in_float64(logits.double() - logits.amax(1, True), ids, temperature)
    assert ((result - expected).abs() <= 4e-6 * expected.abs().clamp(min=1)).all()


def test_a_long_tail_of_light_tokens_counts():
    logits = torch.full((2_000_000,), -23.0)
    logits[0] = 0
    assert strida.log_probs(logits, 0) == pytest.approx(-math.log1p(2e6 * math.exp(-23)), abs=4e-6)


def test_float64_is_more_accurate_than_float32_can_be():
    logits, ids = made(3, 5000, dtype=torch.float64) / 7, torch.arange(30).view(3, 10)
    assert_close(strida.log_probs(logits, ids), in_float64(logits, ids), rtol=1e-9, atol=0)


def test_special_values():
    def scores(row, **options):
        return strida.log_probs(np.float32(row), [0, 1, 2, -5], **options).tolist()

    half = pytest.approx(-math.log(2))
    assert scores([3, -INF, 3]) == [half, -INF, half, 0]
    assert scores([INF, 3e38, INF]) == [half, -INF, half, 0]
    assert scores([3, NAN, 3], where=[True, False, True]) == [half, -INF, half, 0]
    assert scores([3, NAN, 3], bitmask=[0b101]) == [half, -INF, half, 0]
    assert scores([3, 3, 3], where=False) == [-INF, -INF, -INF, 0]
    assert np.array_equal(scores([3, NAN, 3]), [NAN, NAN, NAN, 0], equal_nan=True)
    assert strida.log_probs(np.zeros((2, 0)), [-1, -1]).tolist() == [0, 0]


def test_the_same_bits_alone_in_a_batch_and_on_any_threads(threads):
    logits, ids = made(5, 300_007).numpy(), np.arange(10).reshape(5, 2)
    threads(1)
    expected = strida.log_probs(logits, ids)
    for count in (2, 7):
        threads(count)
        assert_same_bits(strida.log_probs(logits, ids), expected)
        assert_same_bits(strida.log_probs(logits[3], ids[3, 1]), expected[3, 1])


@pytest.mark.parametrize("bad", [0, -1, 1e-60, INF, NAN])
def test_a_bad_temperature(bad):
    with pytest.raises(ValueError, match=r"^log_probs: temperature: expected"):
        strida.log_probs(np.zeros((2, 1)), [0, 0], temperature=bad)
    result = strida.log_probs(np.zeros((2, 1)), [0, 0], temperature=[1, bad])
    assert np.array_equal(result, [0, NAN], equal_nan=True)


@pytest.mark.parametrize(
    ("error", "ids"),
    [
        (IndexError, [0, 3]),
        (IndexError, np.uint64([0, 2**63])),
        (TypeError, [0.0, 1.0]),
        (ValueError, [0]),
        (ValueError, [[[0]], [[0]]]),
    ],
    ids=str,
)
def test_bad_ids_write_nothing(error, ids):
    out = np.full(2, 7.0)
    with pytest.raises(error, match=r"^log_probs: ids"):
        strida.log_probs(np.zeros((2, 3)), ids, out=out)
    assert (out == 7).all()


# ---- Gradients ----


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("rows", [(), (2, 3)], ids=["one temperature", "one for each row"])
def test_gradients_are_those_of_float64(device, monkeypatch, dtype, rows):
    monkeypatch.setattr(strida.torch._log_probs, "_BLOCK_ELEMENTS", 2500)
    logits = (made(2, 3, 1001) - 100).to(device, dtype).requires_grad_()
    temperature = (made(*rows).abs() / 4 + 0.5).to(device).requires_grad_()
    where = torch.arange(1001, device=device) % 3 != 1
    ids = torch.tensor([5, 5, -1, 999], device=device).expand(2, 3, 4)
    upstream = made(2, 3, 4, seed=1).to(device)
    wide = logits.detach().double().requires_grad_()
    expected = torch.autograd.grad(
        in_float64(wide, ids, temperature, where), (wide, temperature), upstream
    )

    bitmask = torch.from_numpy(packed(where.cpu().numpy())).to(device).expand(2, 3, -1)
    spoiled = logits.masked_fill(~where, NAN)
    for masks in ({"where": where}, {"bitmask": bitmask}):
        result = strida.log_probs(spoiled, ids, temperature=temperature, **masks)
        of_logits, of_temperature = torch.autograd.grad(result, (spoiled, temperature), upstream)
        assert_close(of_logits, expected[0].to(dtype))
        assert not of_logits[..., ~where].any()
        assert_close(of_temperature, expected[1], rtol=1e-4, atol=1e-4)


def test_padding_passes_no_gradient_on_whatever_its_row_holds():
    logits = torch.tensor([[0, 0], [NAN, 1], [-INF, -INF], [1, 2]], requires_grad=True)
    temperature = torch.tensor([1.0, 1, 1, 0], requires_grad=True)
    result = strida.log_probs(logits, [1, -1, -100, -1], temperature=temperature)
    result.backward(torch.tensor([1, NAN, INF, 1]))
    assert logits.grad.tolist() == [[-0.5, 0.5], [0, 0], [0, 0], [0, 0]]
    assert_close(temperature.grad, torch.zeros(4))


def test_a_dropped_id_whose_loss_is_masked_spoils_nothing():
    logits = torch.tensor([0, -INF, 1, 5], requires_grad=True)
    temperature = torch.tensor(1.0, requires_grad=True)
    result = strida.log_probs(logits, [1, 3], temperature=temperature, where=logits < 5)
    result.backward(torch.zeros(2))
    assert not logits.grad.any() and temperature.grad == 0


def test_a_trainer_may_use_the_servers_tensors_and_write_to_the_result():
    logits = made(3, 50).requires_grad_()
    with torch.inference_mode():
        options = {"temperature": torch.full((3,), 0.7), "where": made(3, 50, seed=1) > 0}
        ids, reported = strida.sample(logits, seed=1, **options)
    recomputed = strida.log_probs(logits, ids, **options)
    assert torch.equal(recomputed, reported)
    recomputed.mul_(2).sum().backward()
    expected = in_float64(logits, ids[:, None], *(t.clone() for t in options.values()))
    assert_close(logits.grad, torch.autograd.grad(2 * expected.sum(), logits)[0])


@pytest.mark.parametrize("route", ["recorded", "compiled", "learned temperature"])
def test_the_backward_pass_makes_one_tensor_of_the_logits_size(monkeypatch, route):
    monkeypatch.setattr(strida.torch._log_probs, "_BLOCK_ELEMENTS", 4096)
    logits = made(64, 4096, dtype=torch.bfloat16).requires_grad_()
    temperature = torch.tensor(0.8, requires_grad=route == "learned temperature")

    def loss(logits):
        ids, where = torch.arange(64), torch.arange(4096) < 4000
        return -strida.log_probs(logits, ids, temperature=temperature, where=where).mean()

    function = (
        torch.compile(loss, fullgraph=True, backend="aot_eager") if route == "compiled" else loss
    )
    with torch.profiler.profile(profile_memory=True) as profile:
        function(logits).backward()
    events = profile.profiler.kineto_results.events()
    sizes = [event.nbytes() for event in events if event.name() == "[memory]"]
    assert [size for size in sizes if size >= logits.numel() // 4] == [logits.nbytes]
    assert logits.grad.dtype == torch.bfloat16
