"""sample and kept_tokens in PyTorch, and the table of the token operators."""

from typing import Any

import torch

from strida.torch._batches import Batch, batch_first, each_item
from strida.torch._log_probs import LOG_PROBS
from strida.torch._operator import Call, Operator, native_operator
from strida.torch._settings import adapt_settings, in_schema
from strida.torch._token_scores import TOKEN_SCORES


def _sample_vmap(call: Call, batch: Batch) -> Any:
    """With one seed a row's stream is its number in its own item, as in a loop over the batch."""
    whole, seeds, is_shared = (
        batch_first(call, batch),
        call.seed_tensor,
        batch.axes.seed_tensor is None,
    )
    has_one_seed = call.seed is not None or (seeds is not None and seeds.ndim == (not is_shared))
    if has_one_seed and whole.logits.ndim > 2 and batch.size > 0:
        return each_item(call, batch)
    if has_one_seed and is_shared:  # An item's only row has stream 0, as with many seeds.
        one = whole.logits.new_full((), call.seed, dtype=torch.int64) if seeds is None else seeds
        seeds = one.to(whole.logits.device).expand(whole.logits.shape[:-1])
        return whole.run(seed_tensor=seeds, seed=None)
    return whole.run()


_CUTS = "temperature", "top_k", "top_p", "min_p"
_MASKS = "Tensor? where, Tensor? bitmask"


def _define_sample(name: str, more: str, **fixed: Any) -> Operator:
    settings = in_schema(*_CUTS, "seed", "step", "uniform")
    return native_operator(
        f"{name}(Tensor logits, {settings}, {_MASKS}{more}) -> (Tensor, Tensor)",
        "sample",
        lambda call: call.logits.shape[:-1],
        adapt_settings,
        vmap=_sample_vmap,
        **fixed,
    )


_KEPT_TOKENS = native_operator(
    f"kept_tokens(Tensor logits, {in_schema(*_CUTS)}, {_MASKS}, str order) -> Tensor",
    "kept_tokens",
    lambda call: (*call.logits.shape[:-1], (call.logits.shape[-1] + 31) // 32),
    adapt_settings,
)

ROWS = {
    "sample": (
        _define_sample("sample", "", mode="skip", order="transformers"),
        _define_sample("draw", ", str mode, str order"),
    ),
    "kept_tokens": (_KEPT_TOKENS,),
    "log_probs": (LOG_PROBS,),
    "token_scores": (TOKEN_SCORES,),
}
