"""penalize in PyTorch."""

from typing import Any, cast

import torch
from torch import Tensor

from strida.torch._conversions import call_by_name
from strida.torch._operator import (
    Call,
    Function,
    Operator,
    in_transform,
    is_plain,
    is_traced,
    native,
    native_operator,
)
from strida.torch._settings import adapt_settings, in_schema
from strida.torch._writes import copy, needs_history, require_destination, require_out

_SETTINGS = "prompt_length", "repetition", "frequency", "presence"
_EDITS = f"Tensor? bias_values, Tensor? bias_ids, Tensor? history, {in_schema(*_SETTINGS)}"


def _backward(call: Call, grad: Tensor) -> list[Tensor | None]:
    """Each slope is what one penalty alone makes of a table of signs, of ones or of zeros."""
    settings = [f"{name}{form}" for name in _SETTINGS[1:] for form in ("", "_tensor")]
    unedited = dict.fromkeys(("bias_ids", "bias_values", *settings))

    def alone(table: Tensor, **penalty: Any) -> Tensor:
        result: Tensor = call.run(logits=table, **unedited | penalty)
        return result

    def like(setting: Tensor, terms: Tensor) -> Tensor:
        return (terms.sum(-1) if setting.ndim else terms.sum()).to(setting)

    biased = call.run(history=None)
    signs = torch.where(biased > 0, 1, -1).to(grad.dtype)
    repetition = {"repetition": call.repetition, "repetition_tensor": call.repetition_tensor}
    of_logits = grad * alone(signs, **repetition) * signs
    found: list[Tensor | None] = [of_logits.to(call.logits.dtype), *[None] * 7]
    if call.needs[1]:
        ids = call.bias_ids.long()
        found[1] = torch.where(ids < 0, 0, of_logits.gather(-1, ids.clamp(min=0)))
    if call.needs[5]:
        varies = (alone(signs, repetition=2.0) != signs) & biased.isfinite()
        terms = -of_logits * torch.where(varies, biased, 0) * signs
        found[5] = like(call.repetition_tensor, terms) / call.repetition_tensor
    for place, name in ((6, "frequency"), (7, "presence")):
        if call.needs[place]:
            found[place] = like(call[place], grad * alone(signs * 0, **{name: 1.0}))
    return found


_PENALIZE = native_operator(
    f"penalize(Tensor logits, {_EDITS}) -> Tensor",
    "penalize",
    lambda call: call.logits.shape,
    adapt_settings,
    backward=_backward,
    keeps=("logits", "bias_values", "bias_ids", "history", *[f"{n}_tensor" for n in _SETTINGS]),
)


def _in_place_kernel(call: Call) -> None:
    adapted = adapt_settings(call)
    settings = [adapted.get(name, getattr(call, name)) for name in _SETTINGS]
    logits = call.logits
    native("penalize", logits, call.history, *settings, call.bias_ids, call.bias_values, logits)


_IN_PLACE = Operator(
    f"penalize_(Tensor(a!) logits, {_EDITS}) -> ()", _in_place_kernel, lambda call: None, None
)


def _is_the_same_view(out: Any, logits: Tensor) -> bool:
    """A tracer or a transform can tell only by the object."""
    if out is logits or out is None or is_traced() or in_transform():
        return out is logits
    return (
        is_plain(out) and is_plain(logits) and out.dtype == logits.dtype and out.is_set_to(logits)
    )


def _penalize(logits: Tensor, *arguments: Any) -> Tensor:
    *edits, out = arguments
    if not _is_the_same_view(out, logits):
        result: Tensor = call_by_name("penalize", (_PENALIZE,), (logits, *arguments))
        return result
    require_destination(out, "penalize: logits")
    if not needs_history([each for each in (logits, *arguments) if isinstance(each, Tensor)]):
        call_by_name("penalize", (_IN_PLACE,), (out, *edits))
        return cast(Tensor, out)
    # The backward pass needs the logits as they were.
    result = call_by_name("penalize", (_PENALIZE,), (logits.clone(), *edits)).to(logits.dtype)
    require_out(out, result, "penalize: logits")
    return copy(out, result)


CALLS: dict[str, Function] = {"penalize": _penalize}
