"""Serves a batch of requests to distilgpt2, each with its own settings, seed and grammar.

At each step, four calls serve all of them: the penalties and biases, the draw under xgrammar's
packed mask, the drawn token's scores, and its best rivals. Each draw is checked against the same
request served alone.
"""

import math
import re
import sys
from typing import Any, NamedTuple

import torch
import xgrammar
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import strida

MODEL = "distilbert/distilgpt2"
MAX_TOKENS = 24
BEST = 3
PENALTIES = ("repetition", "frequency", "presence")
SETTINGS = ("seed", "temperature", "top_k", "top_p", "min_p")


class Request(NamedTuple):
    prompt: str
    seed: int
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition: float = 1.0
    frequency: float = 0.0
    presence: float = 0.0
    bias: tuple[tuple[str, float], ...] = ()  # pairs of a token's text and what it gains
    pattern: str | None = None  # a regular expression that the answer must match


class Token(NamedTuple):
    """Its scores are the model's own, from before any penalty or cut."""

    id: int
    log_prob: float
    rank: int
    best: list[tuple[int, float]]  # the likeliest tokens in its place, with their log-probabilities


REQUESTS = [
    Request("The capital of France is", seed=1, temperature=0, repetition=1.3),
    Request(
        "Once upon a time,",
        seed=2,
        temperature=0.9,
        top_p=0.9,
        frequency=0.5,
        presence=0.5,
        bias=((" the", -math.inf), (" dragon", 7)),
    ),
    Request("The ferry leaves at", seed=3, top_k=20, pattern=r" (1[0-2]|[1-9]):[0-5][0-9] [ap]m"),
    Request(
        "A city and its population, in JSON: ",
        seed=4,
        temperature=0.7,
        min_p=0.05,
        pattern=r'\{"city": "[A-Z][a-z]{2,8}", "people": [1-9][0-9]{3,5}\}',
    ),
]


def columns(requests: list[Request], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: torch.tensor([getattr(request, name) for request in requests]) for name in names}


def biases(tokenizer: Any, requests: list[Request]) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids and the values, with a row for each request. An id of -1 is padding."""
    shape = len(requests), max(len(request.bias) for request in requests)
    ids, values = torch.full(shape, -1), torch.zeros(shape)
    for row, request in enumerate(requests):
        for place, (text, value) in enumerate(request.bias):
            (ids[row, place],), values[row, place] = tokenizer.encode(text), value
    return ids, values


@torch.inference_mode()
def serve(model: Any, tokenizer: Any, requests: list[Request]) -> list[list[Token]]:
    vocabulary = model.config.vocab_size
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=vocabulary)
    compiler = xgrammar.GrammarCompiler(info)
    matchers = {
        row: xgrammar.GrammarMatcher(compiler.compile_regex(request.pattern))
        for row, request in enumerate(requests)
        if request.pattern
    }
    bitmask = xgrammar.allocate_token_bitmask(len(requests), vocabulary)  # It allows everything.
    settings, penalties = columns(requests, SETTINGS), columns(requests, PENALTIES)
    bias = biases(tokenizer, requests)

    prompts = tokenizer([request.prompt for request in requests], padding=True, return_tensors="pt")
    tokens, attention, cache = prompts.input_ids, prompts.attention_mask, DynamicCache()
    history, prompt_length = tokens.where(attention == 1, -1), tokens.shape[1]
    answers: list[list[Token]] = [[] for _ in requests]
    running = set(range(len(requests)))
    for step in range(MAX_TOKENS):
        positions = (attention.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        logits = model(tokens, cache, attention, position_ids=positions).logits[:, -1]
        for row in running & matchers.keys():
            matchers[row].fill_next_token_bitmask(bitmask, row)

        edited = strida.penalize(
            logits, history, prompt_length=prompt_length, bias=bias, **penalties
        )
        # A request that cannot be served gets -1, and must not stop the others.
        ids = strida.sample(edited, **settings, step=step, bitmask=bitmask, mode="skip").ids
        scores, best = strida.token_scores(logits, ids), strida.topk(logits, BEST)
        best_log_probs = best.values - scores.logsumexp[:, None]

        for row in sorted(running):
            own = {name: values[row] for name, values in settings.items()}
            token = int(ids[row])
            if token < 0:
                print(f"request {row} has failed", file=sys.stderr)
                running.remove(row)
                continue
            if token != strida.sample(edited[row], **own, step=step, bitmask=bitmask[row]).ids:
                sys.exit(f"request {row} draws another token alone")
            if row in matchers and not matchers[row].accept_token(token):
                sys.exit(f"request {row} drew a token that its grammar forbids")
            if token == tokenizer.eos_token_id:
                running.remove(row)
            else:
                rivals = zip(best.indices[row].tolist(), best_log_probs[row].tolist(), strict=True)
                log_prob, rank = float(scores.log_probs[row]), int(scores.rank[row])
                answers[row].append(Token(token, log_prob, rank, list(rivals)))
        history = torch.cat([history, ids[:, None]], 1)
        tokens = ids.where(ids >= 0, tokenizer.eos_token_id)[:, None]
        attention = torch.nn.functional.pad(attention, (0, 1), value=1)
    return answers


def main() -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    answers = serve(AutoModelForCausalLM.from_pretrained(MODEL), tokenizer, REQUESTS)
    for request, tokens in zip(REQUESTS, answers, strict=True):
        answer, first = tokenizer.decode([token.id for token in tokens]), tokens[0]
        print(f"{request.prompt!r} -> {answer!r}")
        rivals = ", ".join(f"{tokenizer.decode(id)!r} {score:.2f}" for id, score in first.best)
        print(f"    first token: {first.log_prob:.2f}, rank {first.rank}; the best: {rivals}")
        if request.pattern and not re.fullmatch(request.pattern, answer):
            sys.exit("that answer does not match its pattern")


if __name__ == "__main__":
    main()
