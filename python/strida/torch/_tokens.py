"""sample and log_probs in PyTorch."""

from typing import Any

import torch

from strida.torch._batches import Batch, batch_first, each_item
from strida.torch._log_probs import LOG_PROBS
from strida.torch._operator import Call, Operator, native_operator
from strida.torch._settings import SETTINGS, adapt_settings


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


def _define_sample(name: str, mode: str) -> Operator:
    """It takes the tensors of the settings, then their numbers, then the two masks."""
    return native_operator(
        f"{name}(Tensor logits, "
        + "".join(f"Tensor? {setting}_tensor, " for setting in SETTINGS)
        + "".join(f"{kind}? {setting}, " for setting, kind in SETTINGS.items())
        + "Tensor? where, Tensor? bitmask) -> (Tensor, Tensor)",
        "sample",
        lambda call: call.logits.shape[:-1],
        adapt_settings,
        vmap=_sample_vmap,
        mode=mode,
    )


ROWS = {
    "sample": (_define_sample("sample", "skip"), _define_sample("sample_or_raise", "raise")),
    "log_probs": (LOG_PROBS,),
}
