"""From logits to tokens and their log-probabilities. A row is the last axis."""

from __future__ import annotations

from strida import _core
from strida._routing import run
from strida._types import Array, ArrayLike, Mode, Result, Sample, Setting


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
        temperature: A positive number, or one for each row. A bad entry gives NaN in its row.
        where: Bools that broadcast to the logits. A token where it is false gives -inf.
        bitmask: The same, packed as grammar engines write it: int32, where bit j of a row's word i
            allows token 32i + j.
        out: Where to write the result.
    """
    return run(_core.log_probs, logits, ids, temperature, where, bitmask, out)


def sample(
    logits: ArrayLike,
    *,
    temperature: Setting = 1.0,
    top_k: Setting = 0,
    top_p: Setting = 1.0,
    min_p: Setting = 0.0,
    seed: Setting | None = None,
    step: Setting = 0,
    uniform: Setting | None = None,
    where: ArrayLike | None = None,
    bitmask: ArrayLike | None = None,
    mode: Mode = "raise",
    out: tuple[Array, Array] | None = None,
) -> Sample:
    """Draws one token from each row, and gives it with its log-probability among those kept.

    Each setting is a number, or an array with an entry for each row. The cuts apply in the order
    below.

    Args:
        logits: Floats.
        temperature: Divides the logits. 0 is greedy, and needs no randomness.
        top_k: Keep the k best, and of equals the lowest indices. 0 or less keeps all.
        top_p: Keep the fewest best tokens that hold this share of what is left.
        min_p: Keep the tokens that are at least this likely, relative to the best.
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
    )
