"""Text generation with Hugging Face's transformers, in which `strida.sample` chooses each token.

transformers reads the generation config and builds the logits processors. Its own decoding loop
runs too, on scores in which only the drawn token is left.
"""

import copy
import itertools
import math
from types import EllipsisType
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import GenerationMixin, LogitsProcessor, LogitsProcessorList, StoppingCriteria

from strida._tokens import sample

__all__ = ["generate"]

# The settings that `sample` shares with a generation config, and the values that turn them off.
_SETTINGS: dict[str, Any] = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}
# These have acted by the time a token is drawn, so the decoding loop is to do without them.
_SPENT = (
    *_SETTINGS,
    *("top_h", "typical_p", "epsilon_cutoff", "eta_cutoff", "penalty_alpha"),
    *("watermarking_config", "renormalize_logits"),
)
# The modes that cannot be served, by the settings that ask for them.
_SEARCHES = "num_beams, penalty_alpha, dola_layers, constraints or force_words_ids"


def _late_processors(model: Any, config: Any, input_ids: Any, **changes: Any) -> list[Any]:
    """Those that transformers puts behind a caller's own: the warpers, and then the watermark."""
    config, last_of_callers = copy.copy(config), LogitsProcessor()
    vars(config).update(changes, renormalize_logits=False)
    processors = GenerationMixin._get_logits_processor(
        model,
        config,
        input_ids_seq_length=input_ids.shape[1],
        encoder_input_ids=input_ids,
        logits_processor=LogitsProcessorList([last_of_callers]),
        device=input_ids.device,
    )
    return list(processors[processors.index(last_of_callers) + 1 :])


class _Draw(LogitsProcessor):
    """Leaves each row only the token that it draws.

    Attributes:
        failures: For each position in the sequences, the rows that had no token to draw. They are
            left `stand_in`, which is not the padding that transformers gives a finished row.
    """

    def __init__(self, model: Any, config: Any, settings: dict[str, Any], seed: Any) -> None:
        self._model, self._config, self._settings, self._seed = model, config, settings, seed
        self._warpers: list[LogitsProcessorList] = []  # for all rows, or for each
        self._watermark = LogitsProcessorList()
        self.prompt_length: int | None = None
        self.failures: dict[int, list[int]] = {}
        self.stand_in = int(config._pad_token_tensor == 0)

    def _prepare(self, input_ids: Tensor) -> None:
        """If `sample` cannot do all that is asked, transformers' processors do, in their order."""
        self.prompt_length = input_ids.shape[1]

        def build(**changes: Any) -> LogitsProcessorList:
            return LogitsProcessorList(
                _late_processors(self._model, self._config, input_ids, **changes)
            )

        if not build(**dict.fromkeys(_SETTINGS)):
            return
        self._watermark = build(do_sample=False)
        columns = [torch.as_tensor(v, dtype=torch.float64).cpu() for v in self._settings.values()]
        rows = torch.stack(torch.broadcast_tensors(*columns), -1)
        for temperature, top_k, top_p, min_p in rows.view(-1, len(columns)).tolist():
            cuts = {"top_k": max(int(top_k), 0), "top_p": top_p, "min_p": min_p or None}
            heat = {"do_sample": temperature != 0, "temperature": temperature}
            self._warpers.append(build(**cuts, **heat, watermarking_config=None))
        self._settings = {"temperature": (rows[..., 0] != 0).float().to(input_ids.device)}

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self.prompt_length is None:
            self._prepare(input_ids)
        if count := len(self._warpers):
            parts = zip(self._warpers, input_ids.chunk(count), scores.chunk(count), strict=True)
            scores = torch.cat([warp(*part) for warp, *part in parts])
            scores = self._watermark(input_ids, scores)
        # Padding makes the length of a prompt depend on the batch, so only new tokens are counted.
        step = input_ids.shape[1] - self.prompt_length
        ids, log_probs = sample(scores, seed=self._seed, step=step, mode="skip", **self._settings)
        failed = ids < 0
        self.failures[input_ids.shape[1]] = failed.nonzero().flatten().tolist()
        ids, log_probs = ids.masked_fill(failed, self.stand_in), log_probs.masked_fill(failed, 0)
        return torch.full_like(scores, -math.inf).scatter_(1, ids[:, None], log_probs[:, None])


class _RequireTokens(StoppingCriteria):
    """A row without a token is an error, unless transformers has padded it for being finished."""

    def __init__(self, draw: _Draw) -> None:
        self._draw = draw

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        draw = self._draw
        for position in [each for each in draw.failures if each < input_ids.shape[1]]:
            rows = draw.failures.pop(position)
            if rows := [row for row in rows if input_ids[row, position] == draw.stand_in]:
                raise ValueError(
                    f"generate: no token could be drawn for rows {rows} at step "
                    f"{position - (draw.prompt_length or 0)}: each has a NaN, no token left, or a "
                    "setting out of range"
                )
        return input_ids.new_zeros(len(input_ids), dtype=torch.bool)


def _read_config(model: Any, options: dict[str, Any], temperature: Any, seed: Any) -> Any:
    """The config that `model.generate` would work with, if it is one that draws single tokens."""
    if options.get("cache_implementation") == "paged":
        raise ValueError(
            "generate: cache_implementation: expected a cache of the usual decoding loop, got "
            "'paged', whose continuous batching chooses the tokens itself"
        )
    options = dict(options)
    if temperature is not None and not torch.as_tensor(temperature).any():
        options["do_sample"] = False
    elif (temperature is not None or seed is not None) and options.get("do_sample") is None:
        options["do_sample"] = True
    config, _ = model._prepare_generation_config(options.pop("generation_config", None), **options)
    mode = config.get_generation_mode(options.get("assistant_model")).value
    if mode not in ("greedy_search", "sample", "assisted_generation"):
        raise ValueError(
            f"generate: expected sampling or greedy search, got {mode}, which the call or the "
            f"generation config asks for with {_SEARCHES}; pass num_beams=1, or None for the others"
        )
    model._prepare_special_tokens(config, device="cpu")
    return config


def _with_generate(pipeline: Any, seed: Any, given: dict[str, Any]) -> Any:
    """A copy of the pipeline, whose model shares the original's weights."""
    model, batches = pipeline.model, itertools.count()
    for name, value in {"seed": seed, **given}.items():
        if isinstance(value, Tensor) and value.ndim:
            raise TypeError(
                f"generate: {name}: expected a number, as a pipeline makes its own batches, got a "
                "tensor"
            )

    def generate_batch(*inputs: Any, **options: Any) -> Any:
        # With the same seed, the batches would share their random numbers.
        own_seed = None if seed is None else int(seed) + (next(batches) << 32)
        return generate(model, *inputs, seed=own_seed, **options | given)

    own = copy.copy(pipeline)
    own.model = copy.copy(model)
    own.model.generate = generate_batch
    return own


def generate(
    model: Any,
    inputs: Any = None,
    *,
    temperature: float | Tensor | EllipsisType | None = ...,
    top_k: int | Tensor | EllipsisType | None = ...,
    top_p: float | Tensor | EllipsisType | None = ...,
    min_p: float | Tensor | EllipsisType | None = ...,
    seed: int | Tensor | None = None,
    logits_processor: list[LogitsProcessor] | None = None,
    **options: Any,
) -> Any:
    """Calls `model.generate`, or a pipeline, and has `strida.sample` choose each token.

    The five settings are those of `sample`: each is a number, or a tensor with one entry for each
    sequence. One that is left out has the value that transformers would take from the generation
    config, and None turns it off. If the config does not sample, a seed or a positive temperature
    turns sampling on. Without a seed, one is drawn from PyTorch's generator. `step` counts the new
    tokens from 0. With `output_scores`, a step's scores hold the drawn token's log-probability, and
    -inf elsewhere.

    With a watermark, or a warper that `sample` lacks, such as `typical_p`, transformers makes all
    the cuts in its own order, and `sample` draws from what is left.

    Args:
        model: A model of transformers that can generate, or a pipeline that has one.
        inputs: The prompts, as for `model.generate` or the pipeline.
        logits_processor: These run before the cuts, as do the model's own, such as a penalty for
            repetition.
        options: For `model.generate` or the pipeline.

    Raises:
        ValueError: No token could be drawn for an unfinished row. Or the options or the config ask
            for a mode that does not draw single tokens, such as beam search.
    """
    values = temperature, top_k, top_p, min_p
    given = {name: v for name, v in zip(_SETTINGS, values, strict=True) if v is not ...}
    if not hasattr(model, "generate") and isinstance(model, transformers.Pipeline):
        own = {"logits_processor": logits_processor} if logits_processor else {}
        return _with_generate(model, seed, given | own)(inputs, **options)

    config = _read_config(model, options, given.get("temperature"), seed)
    asked = {name: getattr(config, name) for name in _SETTINGS} | given
    settings = _SETTINGS | {name: v for name, v in asked.items() if v is not None}
    if not config.do_sample:
        settings["temperature"] = 0.0
    elif seed is None:
        seed = int(torch.randint(2**63 - 1, (), device="cpu"))
    draw = _Draw(model, config, settings, seed)
    criteria = [*(options.get("stopping_criteria") or []), _RequireTokens(draw)]
    options |= {name: None for name in _SPENT if getattr(config, name, None) is not None}
    # Greedy search finds the drawn token sooner, but only sampling gives a prompt several rows.
    options["do_sample"] = (config.num_return_sequences or 1) > 1
    options["stopping_criteria"] = transformers.StoppingCriteriaList(criteria)
    processors = LogitsProcessorList([*(logits_processor or []), draw])
    result = model.generate(inputs, logits_processor=processors, **options)
    if draw.prompt_length is None:
        raise ValueError(
            "generate: expected a decoding loop that runs logits processors, got one that chose "
            "the tokens itself, as a `custom_generate` may"
        )
    return result
