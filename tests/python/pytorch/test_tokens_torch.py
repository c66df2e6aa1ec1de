"""The token operators on each of PyTorch's routes: recorded, dispatched, compiled and mapped."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import strida
from test_torch_ops_tracing import compiled, fresh_compiler  # noqa: F401
from token_cases import decode, decode_inputs
from torch_cases import CASES

# token_cases.py holds the calls that the tests of gradients, tracing, vmap and routes also make.


def assert_equal(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


SCORES = pytest.mark.parametrize("name", ["log_probs with masks", "token_scores with masks"])


@SCORES
def test_second_derivatives_with_a_learned_temperature(name):
    """A temperature is rounded to float32, which is too coarse for gradgradcheck."""
    case, found = CASES[name], []
    for function in (case.ours, case.theirs):
        inputs = *case.inputs(), torch.tensor([0.5, 1.25, 2], dtype=torch.float64).requires_grad_()
        first = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
        found.append((first, torch.autograd.grad(sum(g.cos().sum() for g in first), inputs)))
    assert_close(*found)


@SCORES
def test_a_learned_temperature_under_the_compiler_and_the_transforms(name):
    case = CASES[name]
    inputs = *case.inputs(), torch.tensor(0.75, dtype=torch.float64, requires_grad=True)
    expected = torch.autograd.grad(case.theirs(*inputs).sum(), inputs)
    assert_close(torch.autograd.grad(compiled(case.ours)(*inputs).sum(), inputs), expected)
    batch = inputs[0].detach(), torch.tensor([0.5, 0.75], dtype=torch.float64)
    assert_close(*(torch.vmap(torch.func.jacrev(f, (0, 1)), (None, 0))(*batch) for f in case[:2]))


@pytest.mark.parametrize("shape", [(2, 1), (3,), (2, 3, 1)], ids=str)
def test_a_learned_temperature_may_broadcast(shape):
    logits = torch.randn(2, 3, 7, dtype=torch.float64)
    temperature = torch.full(shape, 0.5, dtype=torch.float64, requires_grad=True)
    ours = strida.token_scores(logits, logits.argmin(-1), temperature=temperature).log_probs
    theirs = (logits / temperature.reshape(*shape[:2], 1)).log_softmax(-1).amin(-1)
    assert_close(*(torch.autograd.grad(each.sin().sum(), temperature) for each in (ours, theirs)))


def test_the_penalties_have_gradients():
    def penalized(x, repetition, frequency, presence):
        edits = {"repetition": repetition, "frequency": frequency, "presence": presence}
        bias = [1, 3], [0.5, -math.inf]
        result = strida.penalize(x, [0, 1, 3, 1, 2], prompt_length=1, bias=bias, **edits)
        return result.nan_to_num(neginf=0)

    given = [[1, -2, 3, 4, 5], [-1, 2, -3, 4, 5]], [1.5, 0.7], [[0.2]], 0.4
    inputs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in given]
    assert torch.autograd.gradcheck(penalized, inputs)
    assert torch.autograd.gradgradcheck(penalized, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_recorded_penalty_in_place_through_two_equal_views(dtype):
    x = torch.ones(2, 2, dtype=dtype, requires_grad=True)
    logits = x * 4
    strida.penalize(logits[-1], [0], repetition=2.0, out=logits[-1])
    logits.sum().backward()
    assert logits.tolist() == [[4, 4], [2, 4]] and x.grad.tolist() == [[4, 4], [2, 4]]


@pytest.mark.parametrize("wrap", [lambda f: f, compiled], ids=["plain", "compiled"])
def test_fresh_draws_follow_the_generator(device, wrap):
    draw = wrap(lambda x: strida.sample(x, temperature=0.7).ids)
    logits, runs = torch.zeros(8, 1000, device=device), []
    for _ in range(2):
        torch.manual_seed(5)
        runs.append(torch.cat([draw(logits), draw(logits)]))
    assert_equal(*runs)
    assert len(runs[0].unique()) > 12


def test_a_greedy_draw_leaves_the_generator_alone():
    state = torch.get_rng_state()
    strida.sample(torch.zeros(3), temperature=0)
    assert_equal(torch.get_rng_state(), state)


def test_sample_has_no_gradient():
    logits, temperature = torch.randn(2, 9, requires_grad=True), torch.ones(2, requires_grad=True)
    assert not any(t.requires_grad for t in strida.sample(logits, temperature=temperature, seed=0))
    slope = torch.func.grad(lambda x: x.sum() * strida.sample(x, seed=0).log_probs)(logits[0])
    assert_equal(slope, strida.sample(logits[0], seed=0).log_probs.expand(9))


def test_absent_elements_get_no_gradient_from_topk():
    x = torch.tensor([math.nan, 1, 9, 2], requires_grad=True)
    values, _ = strida.topk(x, 4, where=x != 9, skipna=True)
    values.backward(torch.tensor([1, 2, math.nan, math.inf]))
    assert x.grad.tolist() == [0, 2, 0, 1]


@pytest.mark.parametrize("recorded", ["values", "x"])
@pytest.mark.parametrize("wrap", [lambda f: f, torch.vmap], ids=["plain", "vmap"])
def test_topk_update_refuses_recorded_tensors(recorded, wrap):
    given = {"values": torch.zeros(1, 2), "ids": torch.full((1, 2), -1), "x": torch.ones(1, 3)}
    given[recorded].requires_grad_()
    with pytest.raises(TypeError, match=r"^topk_update: expected tensors that autograd is not"):
        wrap(strida.topk_update)(*given.values())
    assert given["ids"].tolist() == [[-1, -1]]
    with torch.no_grad():
        wrap(strida.topk_update)(*given.values())
    assert given["ids"].tolist() == [[0, 1]]


def test_autograd_notices_an_update():
    values, weight = torch.zeros(2), torch.ones(2, requires_grad=True)
    product = (weight * values).sum()
    strida.topk_update(values, torch.full((2,), -1), torch.ones(3))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_step(device, backend):
    ours, theirs = decode_inputs(device), decode_inputs(device)
    assert_equal((compiled(decode, backend=backend)(*ours), ours), (decode(*theirs), theirs))


@pytest.mark.parametrize("wrap", [compiled, torch.vmap, torch.func.functionalize])
def test_a_failed_row_is_an_error_unless_it_is_skipped(wrap):
    logits = torch.tensor([[0, 1], [math.nan, 1]])
    with pytest.raises(ValueError, match=r"^sample: .*NaN"):
        wrap(lambda x: strida.sample(x, temperature=0).ids)(logits)
    assert wrap(lambda x: strida.sample(x, temperature=0, mode="skip").ids)(logits).tolist() == [
        1,
        -1,
    ]


def test_changing_numbers_stop_causing_new_graphs():
    def step(logits, best, n, seed, heat):
        strida.topk_update(*best, logits, first_id=n * 100)
        ids, reported = strida.sample(
            logits, temperature=heat, top_k=n, top_p=heat / 2, seed=seed, step=n
        )
        return ids, reported, strida.log_probs(logits, ids, temperature=heat)

    function = compiled(step)
    ours, theirs = ((torch.zeros(3, 40), torch.full((3, 40), -1)) for _ in range(2))
    for n in range(2, 14):
        logits, numbers = torch.randn(n + 50, 3).T, (n, 2**62 * (n % 4) + n, n / 7)
        with torch.compiler.set_stance("fail_on_recompile" if n > 5 else "default"):
            assert_equal(function(logits, ours, *numbers), step(logits, theirs, *numbers))
    assert_equal(ours, theirs)
    with pytest.raises(ValueError, match=r"^sample: top_p: expected a number from 0 to 1"):
        function(logits, ours, 9, 9, 2.5)


def test_export(tmp_path):
    class Step(torch.nn.Module):
        forward = staticmethod(decode)

    rows = torch.export.Dim.DYNAMIC
    program = torch.export.export(Step(), decode_inputs(), dynamic_shapes=[{0: rows}] * 5)
    torch.export.save(program, tmp_path / "step.pt2")
    ours, theirs = decode_inputs(rows=7), decode_inputs(rows=7)
    results = torch.export.load(tmp_path / "step.pt2").module()(*ours)
    assert_equal((results, ours), (decode(*theirs), theirs))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float8_e5m2], ids=str)
def test_meta_tensors_get_the_real_shapes_and_types(dtype):
    def kinds(device):
        logits = torch.zeros(2, 3, 4, dtype=dtype, device=device)
        results = *strida.sample(logits, seed=0), strida.log_probs(logits, [[[0] * 5] * 3] * 2)
        return [(t.shape, t.dtype) for t in (*results, *strida.topk(logits, 9, skipna=True))]

    assert kinds("meta") == kinds("cpu")


# n is a vector of one number, as PyTorch's own arithmetic fails on an empty batch of numbers.
MAPPED = {
    "one seed for all": lambda x, n: strida.sample(x, seed=-5, step=n[0], top_k=(n + 2)[0]),
    "one shared seed in a tensor": lambda x, n: strida.sample(x, seed=torch.tensor(4)),
    "one seed for each item": lambda x, n: strida.sample(x, seed=n[0], temperature=(n / 2)[0]),
    "a seed for each row": lambda x, n: strida.sample(
        x, seed=torch.full(x.shape[:-1], 3), step=n[0]
    ),
    "shared logits": lambda x, n: strida.sample(torch.zeros(x.shape), uniform=(n / 7)[0]),
    "masks": lambda x, n: strida.sample(
        x, seed=(n + x.long())[..., 0], where=torch.arange(40) > n, bitmask=(x[..., :2] * 1e8).int()
    ),
    "log_probs": lambda x, n: (
        strida.log_probs(x, x.argsort()[..., :3], temperature=(n + 0.5)[0], where=x > -n),
    ),
    "settings and a bitmask that broadcast": lambda x, n: (
        strida.kept_tokens(x, top_k=n + 3, bitmask=(n - 9).int().expand(2)),
        *strida.token_scores(x, x.argmin(-1), temperature=n + 0.5),
    ),
    "penalize": lambda x, n: (strida.penalize(x, n, presence=n / 2, bias=(n + 1, 2.5)),),
    "topk": lambda x, n: strida.topk(
        x, 20, where=torch.arange(40) > n, bitmask=(x[..., :2] * 1e8).int()
    ),
    "topk_update": lambda x, n: strida.topk_update(
        x[..., :3].clone(), x[..., :3].long(), x, x_ids=torch.arange(40) - n, where=x < 1
    ),
}


@pytest.mark.parametrize("rows", [(), (2, 3)], ids=str)
@pytest.mark.parametrize("function", MAPPED.values(), ids=MAPPED)
def test_vmap_gives_what_a_loop_does(function, rows):
    x, n = (
        torch.randn(*rows, 40, 5, generator=torch.Generator().manual_seed(0)),
        torch.arange(5)[None],
    )
    items = [function(x[..., i], n[:, i]) for i in range(5)]
    expected = [torch.stack(column) for column in zip(*items, strict=True)]
    assert_equal(list(torch.vmap(function, -1)(x, n)), expected)
    assert_equal(list(torch.vmap(function, -1)(x[..., :0], n[:, :0])), [e[:0] for e in expected])


def test_vmap_cannot_update_a_shared_result():
    best = torch.zeros(2), torch.full((2,), -1)
    with pytest.raises(ValueError, match=r"^topk_update: values: .*vmap's batch"):
        torch.vmap(lambda x: strida.topk_update(*best, x))(torch.ones(3, 4))


def test_lists_and_numpy_arrays_under_the_compiler():
    def draw(x, top_p):
        return strida.sample(x, temperature=[0, 0.7], top_p=top_p, seed=[1, 2], bitmask=[[6], [-2]])

    inputs = torch.randn(2, 9), np.array([0.5, 0.9])
    assert_equal(compiled(draw)(*inputs), draw(*inputs))
