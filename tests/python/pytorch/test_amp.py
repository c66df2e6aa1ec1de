"""strida.torch.GradScaler and clip_grad_norm_, beside PyTorch's."""

import inspect
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from strida.torch import GradScaler, clip_grad_norm_
from support import holding

OURS = GradScaler, clip_grad_norm_
THEIRS = torch.amp.GradScaler, nn.utils.clip_grad_norm_
INF = float("inf")


def started(scaler_type, scale, device="cpu"):
    scaler = scaler_type(device, init_scale=scale)
    scaler.scale(torch.ones((), device=device))
    return scaler


def train(tools, device, fused, clips):
    """Two optimizers, a channels-last convolution, and a parameter that gets no gradient.

    Gives the weights and the scaler's state after each step. Step 2 overflows in one optimizer.
    """
    scaler_type, clip = tools
    torch.manual_seed(0)
    body = nn.Conv2d(3, 4, 3).to(device, memory_format=torch.channels_last)
    head = nn.Linear(4, 2).to(device)
    head.unused = nn.Parameter(torch.ones(2, device=device))
    parameters = [*body.parameters(), *head.parameters()]
    optimizers = [torch.optim.SGD(m.parameters(), 0.1, 0.9, fused=fused) for m in (body, head)]
    scaler, history = scaler_type(device, init_scale=256.0, growth_interval=2), []
    for step in range(6):
        for optimizer in optimizers:
            optimizer.zero_grad()
        features = body(torch.randn(2, 3, 5, 5).to(device, memory_format=torch.channels_last))
        scaler.scale(head(features.mean((2, 3))).square().sum()).backward()
        assert not body.weight.grad.is_contiguous()
        if step == 2:
            body.weight.grad[1, 2, 0, 1] = INF
        if clips:
            for optimizer, module in zip(optimizers, (body, head), strict=True):
                scaler.unscale_(optimizer)
                clip(module.parameters(), 0.2)
        for optimizer in optimizers:
            scaler.step(optimizer)
        scaler.update()
        history.append(([p.detach().clone() for p in parameters], scaler.state_dict()))
    return history


@pytest.mark.parametrize("clips", [False, True])
@pytest.mark.parametrize("fused", [False, True])
def test_training_follows_pytorch(device, fused, clips):
    history = train(OURS, device, fused, clips)
    assert_close(history, train(THEIRS, device, fused, clips))
    assert [state["scale"] for _, state in history] == [256, 512, 256, 256, 512, 512]
    moved = [not torch.equal(a, b) for a, b in zip(history[1][0], history[2][0], strict=True)]
    assert moved == [False, False, True, True, False]


def test_the_signatures_are_pytorchs():
    for ours, theirs in zip(OURS, THEIRS, strict=True):
        forms = [inspect.signature(f).parameters.values() for f in (ours, theirs)]
        assert [(p.name, p.default) for p in forms[0]] == [(p.name, p.default) for p in forms[1]]


def test_strida_makes_the_passes(monkeypatch):
    """The scaler overrides private methods, which a release of PyTorch could stop calling."""
    for name in ("_amp_foreach_non_finite_check_and_unscale_", "_foreach_norm"):
        monkeypatch.delattr(torch, name)
    for fused in (False, True):
        train(OURS, "cpu", fused, clips=not fused)


def test_state_moves_between_the_two_scalers():
    theirs = torch.amp.GradScaler("cpu", 8.0, 4.0, 0.25, 7)
    ours = started(GradScaler, 1.0)
    ours.load_state_dict(theirs.state_dict() | {"_growth_tracker": 3})
    theirs.load_state_dict(pickle.loads(pickle.dumps(ours)).state_dict())
    assert list(theirs.state_dict().values()) == [8, 4, 0.25, 7, 3]


def test_a_disabled_scaler_only_steps():
    (parameter,) = holding(torch.tensor([2.0]))
    scaler, optimizer = GradScaler("cpu", enabled=False), torch.optim.SGD([parameter], 1)
    scaler.unscale_(optimizer), scaler.step(optimizer), scaler.update()
    assert parameter == -2 and scaler.state_dict() == {}


def mixed_gradients(device):
    torch.manual_seed(0)
    dtypes = torch.float32, torch.bfloat16, torch.float64
    grads = [torch.randn(2, 3, 4, 5, device=device).to(dtype) for dtype in dtypes]
    grads[1] = grads[1].to(memory_format=torch.channels_last)
    return [*grads, torch.randn(7, 3, device=device).T, torch.ones(0, device=device)]


def test_unscaling_mixed_types_and_layouts(device):
    grads = mixed_gradients(device)
    started(GradScaler, 8.0, device).unscale_(torch.optim.SGD(holding(*grads)))
    assert_close(grads, [grad / 8 for grad in mixed_gradients(device)], rtol=0, atol=0)


@pytest.mark.parametrize("max_norm", [0.5, torch.tensor(3.0), 1000, INF])
def test_clipping_mixed_types_and_layouts(device, max_norm):
    grads = [*mixed_gradients(device), torch.full((3,), 2.0, dtype=torch.float16, device=device)]
    norm = sum(grad.double().square().sum() for grad in grads).sqrt()
    expected = [(g.double() * min(1, max_norm / norm.item())).to(g.dtype) for g in grads]
    parameters = [nn.Parameter(torch.ones(1)), *holding(*grads)]
    assert_close(clip_grad_norm_(iter(parameters), max_norm), norm)
    assert_close(grads, expected)


def test_the_norm_of_16_bit_gradients_is_float32():
    (parameter,) = holding(torch.full((4,), 60_000, dtype=torch.float16))
    assert_close(clip_grad_norm_(parameter, 1), torch.tensor(120_000.0))
    assert parameter.grad.tolist() == [0.5] * 4


def test_float16_gradients_are_not_unscaled():
    parameters = holding(torch.ones(1), torch.ones(1, dtype=torch.float16))
    with pytest.raises(ValueError, match="FP16"):
        started(GradScaler, 2.0).unscale_(torch.optim.SGD(parameters))
    assert parameters[0].grad == 1


def test_a_step_is_skipped_if_unscaling_overflows():
    (parameter,) = holding(torch.tensor([3e38]))
    started(GradScaler, 0.5).step(torch.optim.SGD([parameter]))
    assert parameter == 0


@pytest.mark.parametrize("overflowing", [None, 0, 1])
@pytest.mark.parametrize("unusual", [torch.Tensor.to_sparse, lambda grad: grad.view([1] * 9)])
def test_gradients_that_strida_cannot_take_are_unscaled_too(unusual, overflowing):
    grads = [torch.tensor([INF if item == overflowing else 8.0]) for item in range(2)]
    parameters = holding(grads[0], unusual(grads[1]))
    started(GradScaler, 4.0).step(torch.optim.SGD(parameters, 1))
    assert [p.item() for p in parameters] == [-2 if overflowing is None else 0] * 2


@pytest.mark.parametrize(
    ("grad", "norm_type", "norm"),
    [([3.0, -4], 1, 7), ([3.0, -4], "inf", 4), ([3 + 4j, 0], 2, 5)],
)
def test_other_norms_and_complex_gradients(grad, norm_type, norm):
    (parameter,) = holding(torch.tensor(grad))
    assert clip_grad_norm_([parameter], 1, norm_type) == norm
    assert_close(parameter.grad, torch.tensor(grad) / norm)


def test_a_shared_gradient_is_scaled_once():
    grad = torch.tensor([12.0, 16])
    parameters = holding(grad, grad, grad.view(2), grad)
    started(GradScaler, 4.0).unscale_(torch.optim.SGD(parameters))
    assert grad.tolist() == [3, 4]
    assert clip_grad_norm_(parameters, 5) == 10
    assert_close(grad, torch.tensor([1.5, 2]))


def test_nothing_to_clip():
    assert clip_grad_norm_([], 1) == clip_grad_norm_(nn.Linear(1, 1).parameters(), 1) == 0
    with pytest.warns(UserWarning, match="empty generator") as warned:
        clip_grad_norm_(nn.ReLU().parameters(), 1)
    assert warned[0].filename == __file__


def test_a_norm_that_is_not_finite():
    (parameter,) = holding(torch.tensor([1, INF]))
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(parameter, 1, error_if_nonfinite=True)
    assert parameter.grad.tolist() == [1, INF]
    assert clip_grad_norm_(parameter, 1) == INF and parameter.grad.tolist() == [0, INF]


def test_gradients_that_have_a_graph_of_their_own():
    (parameter,) = holding(torch.tensor([3.0, 4], requires_grad=True) * 1)
    assert not clip_grad_norm_(parameter, 1).requires_grad
    assert_close(parameter.grad, torch.tensor([0.6, 0.8]))


def test_clipping_under_the_compiler():
    parameters = holding(torch.tensor([3.0]), torch.tensor([4.0]))
    clip = torch.compile(
        lambda: clip_grad_norm_(parameters, 1), backend="aot_eager", fullgraph=True
    )
    assert clip() == 5
    assert_close([p.grad.item() for p in parameters], [0.6, 0.8], rtol=1e-6, atol=0)


def unscale_and_clip(scaler, parameters):
    scaler.unscale_(torch.optim.SGD(parameters))
    return clip_grad_norm_(parameters, 1)


def test_the_host_reads_no_value():
    """Meta tensors have none, so whatever would wait for a device raises."""
    parameters = holding(*mixed_gradients("meta"))
    with torch.profiler.profile() as profile:
        assert unscale_and_clip(started(GradScaler, 8.0, "meta"), parameters).is_meta
    calls = [event.name for event in profile.events() if event.name.startswith("strida::")]
    assert set(calls) == {"strida::check_non_finite_", "strida::global_norm"}


@pytest.mark.cuda
def test_nothing_waits_for_the_gpu():
    parameters = holding(*mixed_gradients("cuda"))
    scalers = [started(GradScaler, 8.0, "cuda") for _ in range(2)]
    unscale_and_clip(scalers[0], parameters)  # loading kernels may wait
    torch.cuda._sleep(1_000_000_000)
    unscale_and_clip(scalers[1], parameters)
    assert not torch.cuda.current_stream().query()
