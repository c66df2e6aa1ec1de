"""Destinations. All that could stop a write is looked for before anything is written."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C._autograd import CreationMeta, _get_creation_meta
from torch.compiler import is_dynamo_compiling

from strida.torch._arguments import invalid
from strida.torch._operator import in_transform, is_leaf_or_its_view, is_plain, is_traced, native


def is_recorded(tensors: Sequence[Tensor]) -> bool:
    return is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


def needs_history(tensors: Sequence[Tensor]) -> bool:
    """Whether a write among these tensors must have a gradient, which those in place lack."""
    if is_recorded(tensors) or in_transform():
        return True
    # An exported program may be given tensors that require grad later.
    return is_grad_enabled() and torch.compiler.is_exporting()


def is_functionalized() -> bool:
    """torch.func.functionalize knows no write but PyTorch's own, so ours go to copies under it."""
    if is_dynamo_compiling() or not in_transform():
        return False
    transforms = torch._C._functorch.get_interpreter_stack()
    return any(t.key() == torch._C._functorch.TransformType.Functionalize for t in transforms)


def require_destination(tensor: Any, where: str) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"{where}: expected a tensor, as the call is recorded or traced by PyTorch, got "
            f"{type(tensor).__name__}"
        )
    if is_leaf_or_its_view(tensor) and is_grad_enabled():
        raise _leaf_error(where)


def _leaf_error(where: str) -> ValueError:
    return ValueError(
        f"{where}: expected a writable tensor, got a leaf that requires grad or a view of one; "
        "write to a clone, or under torch.no_grad()"
    )


def require_history(tensor: Tensor, where: str) -> None:
    """Refuses a destination that autograd would refuse, which it may do only after the write."""
    if is_dynamo_compiling():  # which meets the refusal before anything runs
        return
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise ValueError(
            f"{where}: expected a tensor that autograd can record a write to, got an inference "
            "tensor; write to a clone"
        )
    if tensor._is_view() and (tensor.is_floating_point() or tensor.is_complex()):
        if _get_creation_meta(tensor) != CreationMeta.DEFAULT:
            raise RuntimeError(
                f"{where}: expected a view that autograd can record a write to, got one made "
                "without gradients, or by a function that returns multiple views; use a slice"
            )
        if tensor.requires_grad and tensor.grad_fn is None:
            raise _leaf_error(where)


def require_out(out: Any, result: Tensor, where: str) -> None:
    """That `copy(out, result)` will succeed, and will neither move, convert nor broadcast."""
    require_destination(out, where)
    if out.device != result.device:
        raise TypeError(f"{where}: expected device {result.device}, got {out.device}")
    if out.dtype != result.dtype or out.shape != result.shape:
        raise invalid(where, f"a tensor of type {out.dtype} and shape {tuple(out.shape)}")
    if is_dynamo_compiling():
        return
    if is_recorded([out, result]) or out.is_inference():
        require_history(out, where)
    if not is_traced() and is_plain(out):
        # An empty write makes the native checks. `data` has a version counter of its own.
        nowhere = {0: out.new_empty(0, dtype=torch.int64)}
        try:
            native("mesh_set", torch.atleast_1d(out.data), nowhere, 0, False, "skip")
        except (TypeError, ValueError) as error:
            raise type(error)(str(error).replace("mesh_set: x", where, 1)) from None
    elif any(s == 0 and n > 1 for s, n in zip(out.stride(), out.shape, strict=True)):
        raise invalid(where, "a tensor that overlaps itself")


def copy(destination: Tensor, source: Tensor) -> Tensor:
    # If an earlier write has made a view's base require grad, `copy_` takes the view for a leaf
    # until someone asks for its history.
    if not is_dynamo_compiling():
        _ = destination.grad_fn
    return destination.copy_(source)


def deliver(op: str, result: Any, out: Any) -> Any:
    """The result may be a named pair, and `out` is then a pair too."""
    if out is None:
        return result
    if isinstance(result, Tensor):
        require_out(out, result, f"{op}: out")
        return copy(out, result)
    for name, tensor, part in zip(result._fields, out, result, strict=True):
        require_out(tensor, part, f"{op}: {name}")
    return type(result)(copy(out[0], result[0]), copy(out[1], result[1]))
