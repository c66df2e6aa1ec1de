"""The token operators' calls for the tests of gradients, tracing, vmap and routes."""

import math

import numpy as np
import torch

import strida


def _log_probs(x, ids, temperature=1.0, where=None):
    ids = torch.tensor(ids, device=x.device)
    scaled = x / torch.as_tensor(temperature, dtype=x.dtype, device=x.device)[..., None]
    table = (scaled if where is None else scaled.masked_fill(~where, -math.inf)).log_softmax(-1)
    return torch.where(ids < 0, 0, table.gather(-1, ids.clamp(min=0)))


_IDS = [[0, 4, 0], [-1, 2, 4], [-1, -1, -1]]


def _columns(x, *absent):
    return torch.tensor([i not in absent for i in range(x.shape[-1])], device=x.device)


def _masked_log_probs(x, temperature=0.75):
    masks = {"where": _columns(x, 1), "bitmask": [[0b10111]] * 3}
    return strida.log_probs(x, _IDS, temperature=temperature, **masks)


def _masked_topk(x):
    values, _ = strida.topk(x, 4, where=_columns(x, 1), bitmask=[[0b10111]] * 3, skipna=True)
    return values.nan_to_num(neginf=0)


_ONE_ID = [4, -1, 0]


def _mixed(log_probs, entropy, logsumexp, *_):
    return torch.stack([log_probs, entropy, logsumexp])


def _masked_scores(x, temperature=0.75):
    masks = {"where": _columns(x, 1), "bitmask": [0b10111]}
    return _mixed(*strida.token_scores(x, _ONE_ID, temperature=temperature, **masks))


def _scores(x, temperature=0.75):
    scaled = x[:, ::2] / torch.as_tensor(temperature, dtype=x.dtype, device=x.device)[..., None]
    table = scaled.log_softmax(-1)
    ids = torch.tensor(_ONE_ID, device=x.device)
    picked = table.gather(-1, (ids[:, None] // 2).clamp(min=0))[:, 0]
    return _mixed(picked, -(table.exp() * table).sum(-1), scaled.logsumexp(-1)) * (ids >= 0)


def _penalized(x, values, in_place=False):
    x = x.clone() if in_place else x
    edits = {"repetition": [[2], [1.5], [1]], "frequency": 0.5, "presence": 1, "prompt_length": 1}
    bias = [4, -1, 0, 4], values
    return strida.penalize(x, [2, 4, 1, 4], bias=bias, **edits, out=x if in_place else None)


def _dense_penalties(x, values):
    zero, factors = values.new_zeros(()), x.new_tensor([[2], [1.5], [1]])
    x = x + torch.stack([values[2], zero, zero, zero, values[0] + values[3]])
    damped = torch.where(_columns(x, 0, 3), torch.where(x > 0, x / factors, x * factors), x)
    return damped - x.new_tensor([0, 1.5, 0, 0, 2])


# The arguments of torch_cases.Case.
DIFFERENTIABLE = {
    "log_probs": (
        lambda x: strida.log_probs(x, [3, 0, -1], temperature=[0.5, 2, 1]),
        lambda x: _log_probs(x, [[3], [0], [-1]], [0.5, 2, 1])[:, 0],
        ((3, 5),),
    ),
    "log_probs of one row": (
        lambda x: strida.log_probs(x, 2),
        lambda x: x.log_softmax(0)[2],
        ((5,),),
    ),
    "log_probs with masks": (
        _masked_log_probs,
        lambda x, temperature=0.75: _log_probs(x, _IDS, temperature, _columns(x, 1, 3)),
        ((3, 5),),
    ),
    "token_scores with masks": (_masked_scores, _scores, ((3, 5),)),
    "penalize": (_penalized, _dense_penalties, ((3, 5), (4,))),
    "penalize in place": (
        lambda x, values: _penalized(x, values, in_place=True),
        _dense_penalties,
        ((3, 5), (4,)),
    ),
    "topk with masks": (
        _masked_topk,
        lambda x: torch.cat([x[:, ::2].topk(3).values, x.new_zeros(3, 1)], 1),
        ((3, 5),),
    ),
}


def decode(logits, seeds, bitmask, values, ids):
    """A step without gradients. It writes to the logits and the last two tensors."""
    strida.topk_update(values, ids, logits, first_id=100, skipna=True)
    strida.penalize(logits, ids - 100, repetition=1.5, bias=([3], -math.inf), out=logits)
    cuts = {"temperature": 0.8, "top_k": 9, "bitmask": bitmask, "order": "llama.cpp"}
    drawn, kept = (
        strida.sample(logits, **cuts, seed=seeds, step=3),
        strida.kept_tokens(logits, **cuts),
    )
    scores = (
        *strida.token_scores(logits, drawn.ids, bitmask=kept),
        strida.log_probs(logits, drawn.ids),
    )
    return *drawn, *scores, *strida.topk(logits, 3, bitmask=bitmask)


def decode_inputs(device="cpu", rows=3):
    random = torch.Generator().manual_seed(0)
    logits, values = (torch.randn(rows, n, generator=random) for n in (40, 4))
    bitmask = torch.randint(2**31, (rows, 2), dtype=torch.int32, generator=random)
    inputs = logits, torch.arange(rows), bitmask, values, torch.full((rows, 4), -1)
    return tuple(tensor.to(device) for tensor in inputs)


def call_the_other_operators():
    """Those that DIFFERENTIABLE does not reach."""
    decode(*decode_inputs())
    torch.func.functionalize(decode)(*decode_inputs())
    strida.sample(torch.zeros(3), seed=0, mode="skip")
    torch.ops.strida.log_probs_entropy(torch.randn(3, 5), torch.ones(3), None, None, None)
    temperature = torch.tensor([0.5, 1, 2], requires_grad=True)
    _masked_log_probs(torch.randn(3, 5), temperature).sum().backward()
    hidden, weight = torch.randn(3, 2, requires_grad=True), torch.randn(5, 2)
    strida.torch.head_scores(hidden, weight, _ONE_ID).entropy.sum().backward()


def _pair():
    return torch.zeros(2, dtype=torch.int64), torch.zeros(2)


def _best():
    return torch.zeros(2, 2), torch.full((2, 2), -1)


# Each takes a tensor of the shape [2, 3].
GOOD_TOKEN_CALLS = [
    lambda x: strida.sample(x, temperature=0),
    lambda x: strida.sample(
        x, temperature=np.float16(9), top_k=10**30, seed=2**64 - 1, step=-(2**70)
    ),
    lambda x: strida.sample(x, temperature=x[0, :2], top_k=[-1, 2], seed=[2**63, -1], out=_pair()),
    lambda x: strida.sample(x, temperature=True, top_k=-(10**30), top_p=1, uniform=1 - 2**-53),
    lambda x: strida.sample(x, min_p=np.array(0.1), seed=np.uint8(3), bitmask=[[2**32 - 2], [3]]),
    lambda x: strida.sample(x[0], top_p=None, seed=torch.tensor(1), where=[True, True, False]),
    lambda x: strida.log_probs(x, [2, -1], temperature=[1, 2], out=torch.zeros(4)[::2]),
    lambda x: strida.log_probs(x, np.int8([[0, 1]] * 2), where=x > 1, bitmask=np.int32([[3], [7]])),
    lambda x: strida.log_probs(x[1], 1, temperature=x[0, 0]),
    lambda x: strida.log_probs(x, [[], []]),
    lambda x: strida.log_probs(x, [0, 1], temperature=x[:, :1], bitmask=np.uint32([3])),
    lambda x: strida.sample(x, seed=[0], top_k=[[1], [2]], order="vllm"),
    lambda x: strida.kept_tokens(x, top_p=[0.1], order="llama.cpp", out=torch.zeros(2, 1).int()),
    lambda x: strida.token_scores(x, [[2], [-1]], temperature=[2], where=x > 1),
    lambda x: strida.penalize(x),
    lambda x: strida.penalize(x, [[], []], bias=([[0], [2]], 3), out=torch.zeros(2, 3)),
    lambda x: strida.penalize(x, np.uint8([1, 1]), prompt_length=[0, 10**30], frequency=2),
    lambda x: strida.topk(x, 2, 0, where=[[True], [False]], skipna=1, lengths=[1, 2, 0]),
    lambda x: strida.topk(x, 2, bitmask=[[1], [6]], out=_best()),
    lambda x: strida.topk_update(*_best(), x.detach(), first_id=np.int8(5), where=x > 3),
    lambda x: strida.topk_update(*_best(), np.float32([[1], [2]]), x_ids=[7], largest=0),
]

BAD_TOKEN_CALLS = [
    lambda x: strida.sample(x, seed=0, order="hf"),
    lambda x: strida.kept_tokens(x, order=1),
    lambda x: strida.kept_tokens(x, min_p=2),
    lambda x: strida.kept_tokens(x, top_k=[[1, 2]]),
    lambda x: strida.token_scores(x, [[0, 1]] * 2),
    lambda x: strida.token_scores(x, [0, 3]),
    lambda x: strida.penalize(x, [3]),
    lambda x: strida.penalize(x, 1),
    lambda x: strida.penalize(x, [[0]] * 3),
    lambda x: strida.penalize(x, repetition=0),
    lambda x: strida.penalize(x, presence=[0, math.inf]),
    lambda x: strida.penalize(x, prompt_length=-1),
    lambda x: strida.penalize(x, bias=([0, 1], [1, 2, 3])),
    lambda x: strida.penalize(x, bias=([0], None)),
    lambda x: strida.sample(x, seed=0, mode="clip"),
    lambda x: strida.sample(x, seed=0, where=x > 4),
    lambda x: strida.sample(x, seed=0, top_p=[1, 2]),
    lambda x: strida.sample(x, seed=0, uniform=0),
    lambda x: strida.sample(x[0, 0], seed=0),
    lambda x: strida.sample(x.long(), seed=0),
    lambda x: strida.sample(x, seed=0.0),
    lambda x: strida.sample(x, seed=True),
    lambda x: strida.sample(x, seed="0"),
    lambda x: strida.sample(x, seed=[0, 1, 2]),
    lambda x: strida.sample(x, seed=0, temperature=-1),
    lambda x: strida.sample(x, seed=0, temperature=10**400),
    lambda x: strida.sample(x, seed=0, top_p=1j),
    lambda x: strida.sample(x, seed=0, top_k=x[:, 0]),
    lambda x: strida.sample(x, uniform=1),
    lambda x: strida.sample(x, seed=0, where=x),
    lambda x: strida.sample(x, seed=0, bitmask=[[2**32], [0]]),
    lambda x: strida.sample(x, seed=0, out=x),
    lambda x: strida.sample(x, seed=0, out=_pair()[::-1]),
    lambda x: strida.log_probs(x, [0, 3]),
    lambda x: strida.log_probs(x, [0]),
    lambda x: strida.log_probs(x, x),
    lambda x: strida.log_probs(x, None),
    lambda x: strida.log_probs(x, [0, 0], temperature=0),
    lambda x: strida.log_probs(x, [0, 0], temperature=x[0]),
    lambda x: strida.log_probs(x, [0, 0], out=torch.zeros(2, 1)),
    lambda x: strida.topk(x, 1, where=[True, False]),
    lambda x: strida.topk(x, 1, 0, bitmask=[[1], [1]]),
    lambda x: strida.topk_update(*_best(), x.detach()[0]),
    lambda x: strida.topk_update(*_best(), x.detach(), first_id=1.0),
    lambda x: strida.topk_update(*_best(), x.detach(), first_id=2**70),
    lambda x: strida.topk_update(*_best(), x.detach()[:, :1], first_id=2**63),
    lambda x: strida.topk_update(*_best(), x.detach(), x_ids=[-1, 0, 2**64]),
    lambda x: strida.topk_update(*_best()[::-1], x.detach()),
]
