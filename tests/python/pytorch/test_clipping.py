"""strida.torch's clipping, beside PyTorch's. test_amp.py has it in the mixed-precision step."""

import inspect

import pytest
import torch
import transformers
from torch import nn
from torch.testing import assert_close

import strida.torch
from strida.torch import _gradient_lists, clip_grad_norm_, clip_grads_with_norm_, get_total_norm
from support import holding

INF = float("inf")
NAMES = ["clip_grad_norm_", "clip_grads_with_norm_", "get_total_norm"]


@pytest.fixture
def replace_clipping(monkeypatch):
    """Until the test ends."""
    for name in NAMES:
        monkeypatch.setattr(nn.utils, name, getattr(nn.utils, name))
    return strida.torch.replace_clipping


@pytest.mark.parametrize("name", NAMES)
def test_the_signatures_are_pytorchs(name):
    forms = [inspect.signature(getattr(m, name)).parameters for m in (strida.torch, nn.utils)]
    ours, theirs = ([(p.name, p.default) for p in form.values()] for form in forms)
    assert ours[: len(theirs)] == theirs


def gradients(dtype=torch.float32, device="cpu"):
    random = torch.Generator().manual_seed(0)
    return [torch.randn(n, generator=random).to(device, dtype) for n in ((9, 5), (), (70,))]


@pytest.mark.parametrize("norm_type", [2, "inf", 1])
def test_the_two_steps_follow_pytorch(device, norm_type):
    ours, theirs = gradients(device=device), gradients(device=device)
    norm = get_total_norm(iter(ours), norm_type)
    clip_grads_with_norm_(iter(holding(*ours)), 0.5, norm)
    assert_close((norm, ours), (nn.utils.clip_grad_norm_(holding(*theirs), 0.5, norm_type), theirs))
    assert get_total_norm([]) == 0 and get_total_norm(ours[1]) == ours[1].abs()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_the_infinity_norm_has_pytorchs_bits(dtype, monkeypatch):
    ours, theirs = gradients(dtype), gradients(dtype)
    expected = nn.utils.clip_grad_norm_(holding(*theirs), 0.3, INF)
    monkeypatch.delattr(torch, "_foreach_norm")
    norm = clip_grad_norm_(holding(torch.ones(0, dtype=dtype), *ours), 0.3, INF)
    assert_close((norm, ours), (expected, theirs), rtol=0, atol=0)
    assert get_total_norm([*ours, torch.tensor([1, torch.nan])], INF).isnan()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_finite_gradients_whose_norm_does_not_fit(dtype):
    grads = [torch.full((2,), sign * torch.finfo(dtype).max, dtype=dtype) for sign in (1, -1)]
    assert clip_grad_norm_(holding(*grads), 3) == INF
    assert_close(torch.cat(grads), torch.tensor([1.5, 1.5, -1.5, -1.5], dtype=dtype))


def test_a_factor_that_float16_cannot_hold():
    (parameter,) = holding(torch.tensor([2.0**15, -(2.0**14)], dtype=torch.float16))
    clip_grad_norm_(parameter, 2.0**-12, INF)
    assert parameter.grad.tolist() == [2.0**-12, -(2.0**-13)]


@pytest.mark.parametrize("max_norm", [-5, float("nan")])
@pytest.mark.parametrize("norm_type", [2, 1])
def test_a_bad_limit_is_refused(max_norm, norm_type):
    (parameter,) = holding(torch.tensor([3.0, 4]))
    with pytest.raises(ValueError, match=r"^clip_grad_norm_: max_norm: expected 0 or more"):
        clip_grad_norm_(parameter, max_norm, norm_type)
    with pytest.raises(ValueError, match=r"^clip_grads_with_norm_: max_norm"):
        clip_grads_with_norm_(parameter, max_norm, torch.tensor(5.0))
    assert parameter.grad.tolist() == [3, 4]


@pytest.mark.parametrize(("norm_type", "norm"), [(1, 7), (2, 5), (INF, 4)])
def test_in_the_place_of_pytorchs(replace_clipping, norm_type, norm):
    replace_clipping()
    (parameter,) = holding(torch.tensor([3.0, -4]))
    assert nn.utils.clip_grad_norm_ is clip_grad_norm_
    assert nn.utils.get_total_norm(parameter.grad, norm_type) == norm
    assert nn.utils.clip_grad_norm_(parameter, 1, norm_type) == norm
    assert nn.utils.clip_grad_norm_([], 1, norm_type) == 0


@pytest.mark.parametrize("norm_type", [2, INF])
def test_a_gradient_that_is_a_zero_tensor(norm_type):
    (other,), parameter = holding(torch.tensor([-4.0])), nn.Parameter(torch.ones(3))
    parameter.sgn().sum().backward()
    assert parameter.grad._is_zerotensor()
    assert clip_grad_norm_([parameter, other], 1, norm_type) == 4
    assert parameter.grad.tolist() == [0, 0, 0]
    assert_close(other.grad, torch.tensor([-1.0]))


@pytest.mark.parametrize(
    ("has_cuda", "capability", "is_served"),
    [(True, (8, 0), True), (True, (7, 5), False), (False, (9, 0), False)],
)
def test_pytorch_takes_over_on_other_gpus(monkeypatch, has_cuda, capability, is_served):
    monkeypatch.setattr(_gradient_lists, "_HAS_CUDA", has_cuda)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert _gradient_lists.is_served(torch.device("cuda:0")) == is_served


def test_a_device_that_is_not_served(monkeypatch):
    for module in (strida.torch._clipping, strida.torch._mixed_precision):
        monkeypatch.setattr(module, "is_served", lambda device: False)
    for name in ("check_non_finite", "global_norm"):
        monkeypatch.setattr(strida._core, name, None)
    parameters, scaler = holding(torch.tensor([12.0, 16])), strida.torch.GradScaler("cpu", 4.0)
    scaler.scale(torch.ones(()))
    scaler.unscale_(torch.optim.SGD(parameters))
    assert clip_grad_norm_(parameters, 1) == 5
    assert_close(parameters[0].grad, torch.tensor([0.6, 0.8]))


def train_with_a_trainer(folder):
    """The loss and the gradients' norm at each step."""
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=32, n_positions=8, n_embd=16, n_layer=1, n_head=2)
    options = transformers.TrainingArguments(
        folder,
        max_steps=4,
        optim="sgd",  # whose steps, unlike Adam's, follow the gradients' size
        learning_rate=1.0,
        max_grad_norm=0.2,
        logging_steps=1,
        save_strategy="no",
        use_cpu=True,
    )
    texts = [{"input_ids": ids, "labels": ids} for ids in torch.randint(32, (8, 8))]
    trainer = transformers.Trainer(transformers.GPT2LMHeadModel(config), options, None, texts)
    trainer.train()
    return [(step["loss"], step["grad_norm"]) for step in trainer.state.log_history[:4]]


def test_a_trainer(tmp_path, replace_clipping, monkeypatch):
    expected = train_with_a_trainer(tmp_path)
    assert all(norm > 0.2 for _, norm in expected)
    replace_clipping()
    for name in ("_pytorch_clip_grads_with_norm_", "_pytorch_get_total_norm"):
        monkeypatch.setattr(strida.torch._clipping, name, None)
    monkeypatch.delattr(torch, "_foreach_norm")
    assert_close(train_with_a_trainer(tmp_path), expected, rtol=1e-4, atol=0)
