"""token_scores and head_scores, beside PyTorch in float64."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import strida
from strida.torch import _head_scores, head_scores
from test_torch_ops_tracing import compiled, fresh_compiler  # noqa: F401

IDS = torch.tensor([[3, -1, 0, 7, 8], [8, 8, 1, -100, 2]])


def made(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def by_pytorch(logits, ids, temperature):
    scaled = logits.double() / torch.as_tensor(temperature, device=logits.device)[..., None]
    table, places = scaled.log_softmax(-1), ids.clamp(min=0)[..., None]
    scores = table.gather(-1, places)[..., 0], -(table.exp() * table).sum(-1), scaled.logsumexp(-1)
    rank = (logits >= logits.gather(-1, places)).sum(-1)
    return [score * (ids >= 0) for score in (*scores, rank)]


def gradients(scores, inputs):
    weights = made(len(scores), *scores[0].shape).to(scores[0])
    return torch.autograd.grad(scores, inputs, weights.unbind())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(("length", "spread"), [(9, 1), (5003, 0.01), (50_257, 3), (5003, 30)])
def test_scores_and_their_gradient(device, dtype, length, spread):
    logits = (spread * made(2, 5, length)).to(device, dtype).requires_grad_()
    ids = IDS.to(device)
    found, expected = (
        strida.token_scores(logits, ids, temperature=0.75),
        by_pytorch(logits, ids, 0.75),
    )
    bound = 1e-12 if dtype == torch.float64 else 2e-6
    assert_close(list(found), expected, rtol=bound, atol=bound, check_dtype=False)
    assert torch.equal(found.log_probs, strida.log_probs(logits, ids, temperature=0.75))
    assert found.rank.dtype == torch.int64
    own, other = (gradients(scores[:3], logits)[0] for scores in (found, expected))
    assert_close(own, other, rtol=2**-7 if dtype == torch.bfloat16 else 10 * bound, atol=bound)


def test_without_the_other_scores_the_gradient_has_the_bits_of_log_probs():
    logits = made(2, 5, 3000, dtype=torch.bfloat16).requires_grad_()
    both = strida.token_scores(logits, IDS).log_probs, strida.log_probs(logits, IDS)
    assert torch.equal(*(gradients([each], logits)[0] for each in both))


def test_the_backward_pass_makes_one_table():
    tables = []

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments, options=None):
            result = function(*arguments, **options or {})
            if isinstance(result, torch.Tensor) and result.numel() > 100 and not function.is_view:
                tables.append(result.dtype)
            return result

    logits = made(2, 5, 3000, dtype=torch.bfloat16).requires_grad_()
    scores = strida.token_scores(logits, IDS)
    with Watcher():
        gradients(scores[:3], logits)
    assert tables == [torch.bfloat16]


@pytest.fixture
def blocks(monkeypatch):
    """The shape of each block's logits, which have 3 rows in float64."""
    shapes, scorings = [], _head_scores._scorings

    def watched(call):
        for rows, scoring in scorings(call):
            shapes.append(scoring.logits.shape)
            yield rows, scoring

    monkeypatch.setattr(_head_scores, "_BLOCK_BYTES", 3 * 9 * 8)
    monkeypatch.setattr(_head_scores, "_scorings", watched)
    return shapes


@pytest.mark.parametrize("wrap", [lambda f: f, compiled], ids=["plain", "compiled"])
@pytest.mark.parametrize("heats", [(), (2, 1)], ids=str)
def test_a_head_in_blocks_has_every_gradient(device, blocks, wrap, heats):
    inputs = made(2, 5, 4), made(9, 4), made(9), torch.full(heats, 0.75, dtype=torch.float64)
    hidden, weight, bias, heat = inputs = [t.to(device).requires_grad_() for t in inputs]
    found = wrap(head_scores)(hidden, weight, IDS.to(device), bias=bias, temperature=heat)
    expected = by_pytorch(hidden @ weight.T + bias, IDS.to(device), heat)[:2]
    assert_close(list(found), expected)
    assert_close(gradients(found, inputs), gradients(expected, inputs))
    assert sorted(blocks) == [(2, 9)] * 4 + [(3, 9)] * 4


def test_a_narrow_heads_gradient_is_added_up_in_float32(monkeypatch):
    monkeypatch.setattr(_head_scores, "_BLOCK_BYTES", 1)
    weight = torch.zeros(2, 1, dtype=torch.bfloat16, requires_grad=True)
    scores = head_scores(weight.new_ones(300, 1), weight, torch.zeros(300, dtype=torch.int64))
    scores.log_probs.sum().backward()
    assert weight.grad.tolist() == [[150], [-150]]  # In bfloat16 the sums would stop at 128.


def test_a_head_under_autocast_and_without_rows():
    hidden, weight = made(2, 5, 4, dtype=torch.float32).requires_grad_(), made(9, 4).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        found, expected = (
            head_scores(hidden, weight, IDS),
            strida.token_scores(hidden @ weight.T, IDS),
        )
    assert_close(found, expected[:2])
    assert_close(gradients(found, hidden), gradients(expected[:2], hidden))
    assert head_scores(hidden[:0], weight.float(), IDS[:0]).entropy.shape == (0, 5)


def test_a_head_names_what_it_refuses(blocks):
    hidden, weight = made(2, 5, 4).requires_grad_(), made(9, 4)
    for error, words, changes in [
        (ValueError, "weight: expected a matrix", {"weight": weight.T}),
        (TypeError, "weight: expected torch.float64", {"weight": weight.float()}),
        (ValueError, "bias: expected shape", {"bias": made(1)}),
        (ValueError, "ids: expected shape", {"ids": IDS.T}),
        (IndexError, "ids: expected an id below 9, got 9", {"ids": IDS + 1}),
        (ValueError, "temperature: expected shape", {"temperature": [1, 2]}),
        (ValueError, "temperature: expected a finite number above 0", {"temperature": 0}),
    ]:
        with pytest.raises(error, match=words):
            head_scores(**{"hidden": hidden, "weight": weight, "ids": IDS} | changes)
    entropy = head_scores(hidden, weight, IDS).entropy
    (first,) = torch.autograd.grad(entropy.sum(), hidden, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        first.sum().backward()
