"""From logits to tokens and their log-probabilities. A row is the last axis."""

from __future__ import annotations

import os
from typing import Any

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, CutOrder, Mode, Result, Sample, Setting, TokenScores


def penalize(
    logits: ArrayLike,
    history: ArrayLike | None = None,
    *,
    prompt_length: Setting = 0,
    repetition: Setting = 1.0,
    frequency: Setting = 0.0,
    presence: Setting = 0.0,
    bias: tuple[ArrayLike, ArrayLike] | None = None,
    out: Array | None = None,
) -> Result:
    """Adds a bias to some tokens, and then penalizes those that a row has seen.

    The result is float64 if the logits are, else float32. Each setting is a number, or an array
    with an entry for each row. A negative id is padding, and one beyond the row raises IndexError.

    Args:
        logits: Floats.
        history: Any number of ids for each row, along the last axis.
        prompt_length: How many places at the start of `history` are the prompt's.
        repetition: A token anywhere in `history` is divided by this if its logit is positive, and
            else multiplied.
        frequency: A token loses this for each time that it occurs after the prompt.
        presence: It then loses this once.
        bias: Ids like those of `history`, and the values to add. -inf bans a token.
        out: Where to write the result. If it is `logits`, they keep their type, and only the
            tokens that are named are touched.
    """
    if bias is not None and not (isinstance(bias, (tuple, list)) and len(bias) == 2):
        raise TypeError(f"penalize: bias: expected a pair (ids, values), got {type(bias).__name__}")
    ids, values = (None, None) if bias is None else bias
    settings = prompt_length, repetition, frequency, presence
    return run(_core.penalize, logits, history, *settings, ids, values, out)


def log_probs(
    logits: ArrayLike,
    ids: ArrayLike,
    *,
    temperature: Setting = 1.0,
    where: ArrayLike | None = None,
    bitmask: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Gives log softmax(logits / temperature) at the ids, without making the whole table.

    The result is shaped like `ids`, and is float64 if the logits are, else float32.

    Args:
        logits: Floats.
        ids: Integers shaped like the logits without the last axis, or with any extent on it. A
            negative id is padding, and gives 0. One beyond the row raises IndexError.
        temperature: A positive number, or one for each row. A bad entry gives NaN in its row. An
            entry may be 0 where `bitmask` leaves one token, as `kept_tokens` does in a greedy row.
        where: Bools that broadcast to the logits. A token where it is false gives -inf.
        bitmask: The same, packed as grammar engines write it: int32 or uint32, where bit j of a
            row's word i allows token 32i + j.
        out: Where to write the result.
    """
    return run(_core.log_probs, logits, ids, temperature, where, bitmask, out)


def token_scores(
    logits: ArrayLike,
    ids: ArrayLike,
    *,
    temperature: Setting = 1.0,
    where: ArrayLike | None = None,
    bitmask: ArrayLike | None = None,
) -> TokenScores:
    """Gives what a trainer asks of each row, from one read of it.

    The arguments are those of `log_probs`, with one id for each row. A negative id gives four
    zeros. One backward pass serves the first three results.

    Returns:
        `log_probs`, with that function's bits; the `entropy` in nats; the `logsumexp` of logits /
        temperature; and the int64 `rank`, which counts the present tokens whose logit is at least
        the id's.
    """
    return run(_core.token_scores, logits, ids, temperature, where, bitmask)


def kept_tokens(
    logits: ArrayLike,
    *,
    temperature: Setting = 1.0,
    top_k: Setting = 0,
    top_p: Setting = 1.0,
    min_p: Setting = 0.0,
    order: CutOrder = "transformers",
    where: ArrayLike | None = None,
    bitmask: ArrayLike | None = None,
    out: Array | None = None,
) -> Result:
    """Gives the tokens that `sample` would draw from with these arguments, as an int32 bitmask.

    A greedy row keeps one token, and a row that `sample` cannot serve keeps none. With the result
    as its `bitmask`, `log_probs` gives exactly what `sample` reported.
    """
    return run(
        _core.kept_tokens, logits, temperature, top_k, top_p, min_p, order, where, bitmask, out
    )


def _fresh_seed(logits: Any) -> Any:
    if not hasattr(logits, "__torch_function__"):
        return int.from_bytes(os.urandom(8), "little")  # A forked worker draws its own.
    import torch

    return torch.randint(2**63 - 1, (), device=logits.device)


def sample(
    logits: ArrayLike,
    *,
    temperature: Setting = 1.0,
    top_k: Setting = 0,
    top_p: Setting = 1.0,
    min_p: Setting = 0.0,
    order: CutOrder = "transformers",
    seed: Setting | None = None,
    step: Setting = 0,
    uniform: Setting | None = None,
    where: ArrayLike | None = None,
    bitmask: ArrayLike | None = None,
    mode: Mode = "raise",
    out: tuple[Array, Array] | None = None,
) -> Sample:
    """Draws one token from each row, and gives it with its log-probability among those kept.

    Each setting is a number, or an array with an entry for each row. With neither `seed` nor
    `uniform` each call draws afresh, for tensors from PyTorch's generator.

    Args:
        logits: Floats.
        temperature: Divides the logits. 0 is greedy, and needs no randomness.
        top_k: Keep the k best, and of equals the lowest indices. 0 or less keeps all.
        top_p: Keep the fewest best tokens that hold this share of what is left.
        min_p: Keep the tokens that are at least this likely, relative to the best.
        order: "transformers" takes the four steps above in turn. "vllm" applies `min_p` before
            `top_k` and `top_p`. "llama.cpp" cuts at temperature 1, and then applies the given one.
        seed: With `step`, it fixes the draw. A row with a seed of its own draws the same in any
            batch. There is no hidden state.
        step: Change it from one token of a sequence to the next.
        uniform: Instead of a seed, the random number itself, from 0 to below 1.
        where: As for `log_probs`.
        bitmask: As for `log_probs`.
        mode: For a row with a NaN, with no token left, or with a bad setting in an array. "raise"
            gives a ValueError that names the first such row, on CUDA from `synchronize`. With
            "skip" there is no error. Either way the row gets -1 and NaN, and the others are drawn.
        out: A pair of arrays for the ids and the log-probabilities.
    """
    is_greedy = isinstance(temperature, (int, float)) and temperature == 0
    if seed is None and uniform is None and not is_greedy:
        seed = _fresh_seed(logits)
    return run(
        _core.sample,
        logits,
        temperature,
        top_k,
        top_p,
        min_p,
        seed,
        step,
        uniform,
        where,
        bitmask,
        out,
        mode,
        order,
    )
