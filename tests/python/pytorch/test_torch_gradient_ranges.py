"""A gradient that fits its type neither leaves the range nor loses its digits on the way.

The expected values are exact fractions, or come from PyTorch's own operators on ordinary numbers
in float64, times the power of two by which the inputs were scaled.
"""

import math
from fractions import Fraction

import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import strida
from torch_cases import weighted_var

INF = math.inf
FLOATS = [torch.float32, torch.float64]


@pytest.fixture(params=["looked at", "traced"])
def gradients(request):
    """A traced backward pass cannot look whether a case is rare, as one on a GPU cannot."""

    def find(function, *inputs, upstream=1.0):
        inputs = [tensor.clone().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
        result = function(*inputs)
        wanted, grad = [t for t in inputs if t.requires_grad], torch.full_like(result, upstream)
        if request.param == "looked at":
            return torch.autograd.grad(result, wanted, grad)
        with FlopCounterMode(display=False):
            return torch.autograd.grad(result, wanted, grad)

    return find


def assert_near(actual, expected, rtol=None):
    """Each element, relative to itself."""
    expected = torch.as_tensor(expected, dtype=torch.float64).to(actual.dtype)
    assert expected.isfinite().all()
    assert_close(actual, expected, rtol=rtol or 200 * torch.finfo(actual.dtype).eps, atol=0)


@pytest.mark.parametrize(
    ("values", "dtype", "upstream"),
    [
        ([10] * 50 + [0.1] * 50, torch.float32, 1),
        ([0.1] * 50 + [10] * 50, torch.float32, 1),
        ([10] * 50 + [0.1] * 50, torch.bfloat16, 1),
        ([1e200, 1e200, 1e-200, -1e-200], torch.float64, 1),
        ([1e30, 1e30, 0, 1e-30], torch.float32, 1),
        ([1e30, 1e30, 0, 0], torch.float32, 1),
        ([1e-44, 1e22, 1e22], torch.float32, 1e-10),
        ([1e-15] * 4, torch.float32, 1e30),
        ([1.4] * 300 + [1 / 1.4] * 300, torch.float32, 1),
    ],
)
def test_prod(gradients, values, dtype, upstream):
    x = torch.tensor(values, dtype=dtype)
    exact = [Fraction(value) for value in x.tolist()]
    others = {v: math.prod(exact[: exact.index(v)] + exact[exact.index(v) + 1 :]) for v in {*exact}}
    (found,) = gradients(strida.prod, x, upstream=upstream)
    assert_near(found, [float(others[v] * Fraction(upstream)) for v in exact], 1e-5)


def test_the_second_derivative_of_a_prod_that_leaves_the_range():
    x = torch.tensor([2.0**100, 2.0**100, 2.0**-100, 2.0**-100], requires_grad=True)
    (first,) = torch.autograd.grad(strida.prod(x), x, create_graph=True)
    assert torch.autograd.grad(first[0], x)[0][2:].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        (torch.tensor([256, 258], dtype=torch.bfloat16), torch.bfloat16),
        (torch.tensor([2048, 2050], dtype=torch.float16), torch.float32),
        (torch.tensor([2.0**24, 2**24 + 2]), torch.float32),
        (torch.tensor([2**53, 2**53 + 2], dtype=torch.float64), torch.float64),
        (torch.tensor([17 * 10**17 + 1, 17 * 10**17 + 3]), torch.float64),
    ],
    ids=str,
)
def test_the_weights_of_a_mean_that_is_rounded(gradients, x, dtype):
    found = gradients(lambda x, w: strida.mean(x, weights=w), x, torch.ones(2, dtype=dtype))
    assert found[-1].tolist() == [-0.5, 0.5]


def test_a_mean_in_a_narrower_type_gives_x_all_its_digits(gradients):
    (found,) = gradients(lambda x: strida.mean(x, dtype=torch.float16), torch.ones(3).double())
    assert found.tolist() == [1 / 3] * 3


@pytest.mark.parametrize("dtype", [*FLOATS, torch.bfloat16])
@pytest.mark.parametrize("level", [-1e9, 1e9, -3e38, 1e30])
def test_logsumexp_of_large_equal_values(gradients, level, dtype):
    assert (
        gradients(strida.logsumexp, torch.full((4,), level, dtype=dtype))[0].tolist() == [0.25] * 4
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_logsumexp_gives_light_elements_their_digits(gradients, order, dtype):
    x = (1e5 + torch.tensor([0, 0.5, -20, -60], dtype=dtype))[order]
    assert_near(gradients(strida.logsumexp, x)[0], x.double().softmax(0))


def test_logsumexp_of_infinities(gradients):
    x = torch.tensor([[-INF, -INF, -INF], [INF, 1, INF], [-INF, 0, 0]])
    (found,) = gradients(lambda x: strida.logsumexp(x, 1), x)
    assert found.tolist() == [[0, 0, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]


def cov_of(x, y):
    return torch.cov(torch.stack([x, y]), correction=0)[0, 1]


def in_one_group(op):
    return lambda x, w: strida.group_reduce(x, [0] * len(x), 1, op, weights=w)


# Ours, the same in PyTorch's operators, and the degree in each input.
HOMOGENEOUS = {
    "mean": (lambda x, w: strida.mean(x, weights=w), lambda x, w: x @ w / w.sum(), (1, 0)),
    "group mean": (in_one_group("mean"), lambda x, w: x @ w / w.sum(), (1, 0)),
    "weighted var": (lambda x, w: strida.var(x, weights=w), weighted_var, (2, 0)),
    "group std": (in_one_group("std"), lambda x, w: weighted_var(x, w).sqrt(), (1, 0)),
    "cov": (strida.cov, cov_of, (1, 1)),
    "corr": (strida.corr, lambda x, y: torch.corrcoef(torch.stack([x, y]))[0, 1], (0, 0)),
    "var": (strida.var, lambda x: x.var(correction=0), (2,)),
    "moments": (lambda x: strida.moments(x, ddof=1).var, torch.var, (2,)),
    "std": (lambda x: strida.std(x, ddof=1, skipna=True), torch.std, (1,)),
    "sum_squares": (strida.sum_squares, lambda x: x.square().sum(), (2,)),
    "global_norm": (lambda x: strida.global_norm([x[:9], x[9:]]), torch.linalg.norm, (1,)),
}
# Of x, of any second input, and of the upstream gradient. 1 is the type's limit.
SCALES = [
    (1, 0, 0),
    (-1.03, 0, 0),
    (0, 1, 0),
    (0, -1.03, 0),
    (0.9, 0.9, -1),
    (-0.9, -1, 1),
    (0.4, 1, -1),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", HOMOGENEOUS)
def test_inputs_at_any_scale(gradients, name, dtype):
    ours, theirs, degrees = HOMOGENEOUS[name]
    random, limits = torch.Generator().manual_seed(0), torch.finfo(dtype)
    # Whole 32nds, which stay exact when they are subnormal. A few deviations exceed 2.
    x, w = torch.randint(32, 64, (2, 200), generator=random).double() / 32
    plain = [torch.where(torch.arange(200) < 9, -x, x).requires_grad_(), w.requires_grad_()]
    plain, top, checked = plain[: len(degrees)], int(math.log2(limits.max / 1.5)), 0
    slopes = torch.autograd.grad(theirs(*plain), plain)
    for scales in SCALES:
        *powers, of_upstream = (round(scale * top) for scale in scales)
        inputs = [(t.detach() * 2.0**p).to(dtype) for t, p in zip(plain, powers, strict=False)]
        found = gradients(ours, *inputs, upstream=2.0**of_upstream)
        of_result = of_upstream + sum(d * p for d, p in zip(degrees, powers, strict=False))
        for actual, slope, power in zip(found, slopes, powers, strict=False):
            size = math.log2(slope.abs().max()) + of_result - power
            if 8 - top < size < top:
                half = (of_result - power) // 2
                unscaled = actual.double() / 2.0**half / 2.0 ** (of_result - power - half)
                assert_close(
                    unscaled, slope, rtol=0, atol=400 * limits.eps * slope.abs().max().item()
                )
                checked += 1
    assert checked >= 3


def test_an_ordinary_row_beside_an_extreme_one_keeps_its_bits(gradients):
    x = torch.randn(2, 50, generator=torch.Generator().manual_seed(0))
    for op in (strida.prod, strida.var, strida.std):
        (alone,) = gradients(op, x[0])
        (beside,) = gradients(lambda x, op=op: op(x, 1), x * torch.tensor([[1], [1e30]]))
        assert torch.equal(beside[0], alone)


@pytest.mark.parametrize("name", ["mean", "weighted var", "group std"])
def test_a_fill_value_under_a_weight_of_zero(gradients, name):
    ours, theirs, _ = HOMOGENEOUS[name]
    x, w = torch.tensor([1e-3, 2e-3, 6e-3, 9.97e36]), torch.tensor([1.0, 2, 3, 0])
    found, expected = gradients(ours, x, w), gradients(theirs, x[:3].double(), w[:3].double())
    assert_near(found[0], [*expected[0], 0])
    assert_near(found[1][:3], expected[1])


def test_a_small_element_of_a_large_norm(gradients):
    x = torch.tensor([1e20, 1e-22])
    assert_near(gradients(strida.global_norm, x, upstream=1e20)[0], x)


@pytest.mark.parametrize(
    ("logits", "temperature"),
    [([0, 1, 2, 5] * 250, 2.0**14), ([1e4, 1e4 + 2**-10] * 500, 1), ([-3e38, 3e38], 2.0**60)],
)
def test_the_temperature_of_a_nearly_flat_or_very_wide_softmax(gradients, logits, temperature):
    x, heat = torch.tensor(logits, dtype=torch.float32), torch.tensor(float(temperature))
    gaps = x.double() - x.max()
    excess = gaps[0] - (gaps * (gaps / temperature).softmax(0)).sum()
    (found,) = gradients(lambda heat: strida.log_probs(x, 0, temperature=heat), heat)
    assert_near(found, -excess / temperature**2)


def test_the_temperature_of_a_nearly_flat_logsumexp(gradients):
    x, heat = torch.tensor([0.0, 1, 2, 5]), torch.tensor(2.0**14)
    (found,) = gradients(lambda heat: strida.token_scores(x, 0, temperature=heat).logsumexp, heat)
    assert_near(found, -(x * (x.double() / heat).softmax(0)).sum() / heat**2)
