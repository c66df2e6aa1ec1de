"""Serves a batch of requests to distilgpt2, each with its own settings, seed and grammar.

One call of strida.sample serves all of them at each step, and reads xgrammar's packed mask as it
is. Each draw is checked against the same request served alone.
"""

import re
import sys
from typing import Any, NamedTuple

import torch
import xgrammar
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import strida

MODEL = "distilbert/distilgpt2"
MAX_TOKENS = 24


class Request(NamedTuple):
    prompt: str
    seed: int
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    pattern: str | None = None  # a regular expression that the answer must match


REQUESTS = [
    Request("The capital of France is", seed=1, temperature=0),
    Request("Once upon a time,", seed=2, temperature=0.9, top_p=0.9),
    Request("The ferry leaves at", seed=3, top_k=20, pattern=r" (1[0-2]|[1-9]):[0-5][0-9] [ap]m"),
    Request(
        "A city and its population, in JSON: ",
        seed=4,
        temperature=0.7,
        min_p=0.05,
        pattern=r'\{"city": "[A-Z][a-z]{2,8}", "people": [1-9][0-9]{3,5}\}',
    ),
]


@torch.inference_mode()
def serve(model: Any, tokenizer: Any, requests: list[Request]) -> list[list[int]]:
    vocabulary = model.config.vocab_size
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=vocabulary)
    compiler = xgrammar.GrammarCompiler(info)
    matchers = {
        row: xgrammar.GrammarMatcher(compiler.compile_regex(request.pattern))
        for row, request in enumerate(requests)
        if request.pattern
    }
    bitmask = xgrammar.allocate_token_bitmask(len(requests), vocabulary)  # It allows everything.
    settings: dict[str, Any] = {
        name: torch.tensor([getattr(request, name) for request in requests])
        for name in ("seed", "temperature", "top_k", "top_p", "min_p")
    }

    prompts = tokenizer([request.prompt for request in requests], padding=True, return_tensors="pt")
    tokens, attention, cache = prompts.input_ids, prompts.attention_mask, DynamicCache()
    answers: list[list[int]] = [[] for _ in requests]
    running = set(range(len(requests)))
    for step in range(MAX_TOKENS):
        positions = (attention.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        logits = model(tokens, cache, attention, position_ids=positions).logits[:, -1]
        for row in running & matchers.keys():
            matchers[row].fill_next_token_bitmask(bitmask, row)

        # A request that cannot be served gets -1, and must not stop the others.
        ids = strida.sample(logits, **settings, step=step, bitmask=bitmask, mode="skip").ids

        for row in sorted(running):
            own = {name: values[row] for name, values in settings.items()}
            token = int(ids[row])
            if token < 0:
                print(f"request {row} has failed", file=sys.stderr)
                running.remove(row)
                continue
            if token != strida.sample(logits[row], **own, step=step, bitmask=bitmask[row]).ids:
                sys.exit(f"request {row} draws another token alone")
            if row in matchers and not matchers[row].accept_token(token):
                sys.exit(f"request {row} drew a token that its grammar forbids")
            if token == tokenizer.eos_token_id:
                running.remove(row)
            else:
                answers[row].append(token)
        tokens = ids.where(ids >= 0, tokenizer.eos_token_id)[:, None]
        attention = torch.nn.functional.pad(attention, (0, 1), value=1)
    return answers


def main() -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    answers = serve(AutoModelForCausalLM.from_pretrained(MODEL), tokenizer, REQUESTS)
    for request, answer in zip(REQUESTS, tokenizer.batch_decode(answers), strict=True):
        print(f"{request.prompt!r} -> {answer!r}")
        if request.pattern and not re.fullmatch(request.pattern, answer):
            sys.exit("that answer does not match its pattern")


if __name__ == "__main__":
    main()
