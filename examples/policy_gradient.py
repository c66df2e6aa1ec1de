"""Teaches distilgpt2 to write about the sea, with a policy gradient and an entropy bonus.

The tokens are drawn with cuts. Under the mask of the kept tokens, the trainer's log-probabilities
have the sampler's own bits, so the ratio of the two is exactly 1 on the same logits.
"""

import argparse
import sys
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import strida

MODEL = "distilbert/distilgpt2"
PROMPT = "We spent the whole summer on the"
WORDS = " sea ocean beach shore water waves harbor bay coast boat river lake"
TEMPERATURE = 0.9
CUTS: dict[str, Any] = {"temperature": TEMPERATURE, "top_k": 200, "top_p": 0.95}
SEQUENCES, TOKENS = 16, 3
ENTROPY_BONUS, CLIP = 0.01, 0.2


class Rollout(NamedTuple):
    """Each has an axis for the sequences, and then one for their new tokens."""

    ids: Tensor
    log_probs: Tensor
    kept: Tensor
    logits: Tensor


@torch.no_grad()
def roll_out(model: Any, prompts: Tensor) -> Rollout:
    tokens, cache, steps = prompts, DynamicCache(), []
    for _ in range(TOKENS):
        logits = model(tokens, cache, logits_to_keep=1).logits[:, -1]
        ids, log_probs = strida.sample(logits, **CUTS)
        steps.append((ids, log_probs, strida.kept_tokens(logits, **CUTS), logits))
        tokens = ids[:, None]
    return Rollout(*(torch.stack(column, 1) for column in zip(*steps, strict=True)))


def ratio_and_entropy(logits: Tensor, rollout: Rollout) -> tuple[Tensor, Tensor]:
    scores = strida.token_scores(logits, rollout.ids, temperature=TEMPERATURE, bitmask=rollout.kept)
    return (scores.log_probs - rollout.log_probs).exp(), scores.entropy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5)
    steps = parser.parse_args().steps

    torch.manual_seed(0)
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)
    last_block = model.transformer.h[-1].requires_grad_()
    optimizer = torch.optim.Adam(last_block.parameters(), lr=3e-4)
    prompts = tokenizer([PROMPT] * SEQUENCES, return_tensors="pt").input_ids
    wanted = torch.tensor(tokenizer(WORDS).input_ids)

    print("step  reward  entropy  ratio without the mask")
    for step in range(steps):
        rollout = roll_out(model, prompts)
        if not (ratio_and_entropy(rollout.logits, rollout)[0] == 1).all():
            sys.exit("the trainer does not find the sampler's log-probabilities")
        uncut = strida.log_probs(rollout.logits, rollout.ids, temperature=TEMPERATURE)
        rewards = torch.isin(rollout.ids, wanted).any(1).float()
        advantages = (rewards - rewards.mean())[:, None]

        # One pass over the whole sequences. The model's own kernels may change the last bits.
        sequences = torch.cat([prompts, rollout.ids[:, :-1]], 1)
        ratio, entropy = ratio_and_entropy(model(sequences, logits_to_keep=TOKENS).logits, rollout)
        gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        optimizer.zero_grad()
        (-(gain + ENTROPY_BONUS * entropy).mean()).backward()
        optimizer.step()
        mismatch = (uncut - rollout.log_probs).exp().mean()
        print(f"{step:4} {rewards.mean():7.2f} {entropy.mean():8.2f} {mismatch:6.2f}")
    print(repr(PROMPT + tokenizer.decode(rollout.ids[0])))


if __name__ == "__main__":
    main()
