"""An operator of `torch.ops.strida`, and the routes by which a call reaches its kernel."""

import collections
import itertools
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._functorch.utils import enable_single_level_autograd_function
from torch._higher_order_ops.auto_functionalize import get_base
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.symbolic_shapes import has_static_value

from strida import _core, _pytorch
from strida.torch._batches import Batch, whole_batch

# An operator's arguments, as a named tuple. `call.run(**changes)` makes the call, with changes.
Call = Any
Function = Callable[..., Any]

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_SYMBOLS = (torch.SymInt, torch.SymFloat)
# A call has every parameter of the native module as an attribute, which is None unless it is given.
_UNGIVEN = dict.fromkeys(itertools.chain(*_core.parameters.values()))
_GETTERS = {name: attrgetter(*parameters) for name, parameters in _core.parameters.items()}
_LIBRARY = torch.library.Library("strida", "DEF")


class _NoMemoryError(TypeError):
    """The native module cannot read some tensor of a call, which therefore needs the dispatcher."""


def native(name: str, *arguments: Any) -> Any:
    """Runs a function of the native module, which makes a direct call's checks."""
    result = getattr(_core, name)(*arguments)
    if result is NotImplemented:
        raise _NoMemoryError("expected tensors with memory on one device, got one without")
    return result


def is_traced() -> bool:
    return is_dynamo_compiling() or _core.is_watched()


def is_plain(tensor: Tensor) -> bool:
    return type(tensor) in _PLAIN_TYPES and not tensor.is_meta


def in_transform() -> bool:
    return bool(torch._C._are_functorch_transforms_active())


def may_hold(flags: Tensor) -> bool:
    """False spares the work for a rare case. Only on the CPU does it cost no wait to look."""
    can_look = not is_traced() and is_plain(flags) and flags.is_cpu
    return not can_look or _pytorch.is_wrapped(flags) or bool(flags.any())


def listed(argument: Any) -> list[Any]:
    return argument if isinstance(argument, list) else [argument]


def _each(function: Callable[[Any], Any], value: Any, kind: Any = Tensor) -> Any:
    if isinstance(value, list):
        return [_each(function, item, kind) for item in value]
    return function(value) if isinstance(value, kind) else value


class Unkept:
    """What the backward pass knows of a tensor that was not kept for it."""

    __slots__ = "device", "dtype", "shape"

    def __init__(self, tensor: Tensor) -> None:
        self.shape, self.dtype, self.device = tensor.shape, tensor.dtype, tensor.device


class _Function(torch.autograd.function._SingleLevelFunction):
    """An autograd.Function that leaves the transforms of torch.func to the dispatcher."""

    apply: Function
    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)


class _Recorded(_Function):
    """Takes the inputs, and then the call and the function that makes it, as a pair."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        call, run = inputs[-1]
        result, keeps = run(call), call.operator.keeps
        if result is inputs[0]:
            ctx.mark_dirty(result)
        names = keeps(call) if callable(keeps) else keeps
        arguments, kept = list(call), []
        for place, name in call.operator.tensor_arguments:
            if (value := call[place]) is None:
                continue
            if name in names:
                kept += listed(value)
                arguments[place] = [...] * len(value) if type(value) is list else ...
            else:
                arguments[place] = _each(Unkept, value)
        if "result" in names:
            kept.append(result[-1] if isinstance(result, tuple) else result)
        ctx.call = type(call), arguments  # with an ellipsis for each tensor that is kept
        if kept:  # Autograd refuses to keep what was made in inference mode, as a server's ids are.
            ctx.save_for_backward(*[t.clone() if t.is_inference() else t for t in kept])
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        (make, arguments), kept = ctx.call, iter(ctx.saved_tensors)
        call = make(*_each(lambda _: next(kept), arguments, type(...)))
        call.needs, call.result = ctx.needs_input_grad, next(kept, None)
        found = call.operator.backward(call, *grads)
        return *found, *[None] * (len(call.needs) - len(found))


class _Written(_Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, backward: Function, source: Tensor) -> Tensor:
        ctx.rule = backward
        ctx.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return (
            torch.zeros_like(grads[0]) if ctx.needs_input_grad[0] else None,
            None,
            ctx.rule(*grads),
        )


# Takes a tensor that has been overwritten, the rule for its source's gradient, and that source.
note_overwritten = _Written.apply


def _refuse_gradient(grad: Tensor) -> None:
    raise RuntimeError(
        "strida: a write that was traced without gradients has none; export the program with "
        "gradients enabled"
    )


class Operator:
    """Registers an operator. Exported programs hold its schema, so that may never change.

    Its inputs are the tensors that its arguments begin with, or its first argument if that is a
    list of tensors. Only they can have gradients. Each rule takes a Call first.

    Args:
        kernel: Runs it on tensors that have memory.
        shape: Gives an empty result for fake and meta tensors, whose extents may be symbolic.
        vmap: Also takes the Batch, and gives the result with the batch first. Autograd sees what
            it does.
        backward: Also takes the results' gradients, and gives those of the first inputs. The call
            has `needs`, which says for each input whether it needs one. Its formulas use
            differentiable operators, and never depend on the order of atomic additions.
        keeps: Names the tensors that `backward` reads, so that the caller may go on to overwrite
            the others, which are Unkept. "result" is the last result.
        fixed: Values that the rules find in a call, though the schema has no argument for them.
    """

    def __init__(
        self,
        schema: str,
        kernel: Function,
        shape: Function,
        vmap: Function | None = whole_batch,
        backward: Function | None = None,
        keeps: tuple[str, ...] | Callable[[Call], tuple[str, ...]] = (),
        **fixed: Any,
    ) -> None:
        self.kernel, self.backward, self.keeps, self.fixed = kernel, backward, keeps, fixed
        parsed = torch._C.parse_schema(schema)
        self.name, parameters = parsed.name, parsed.arguments
        types = [str(parameter.type) for parameter in parameters]
        self.tensor_arguments = [
            (i, p.name) for i, p in enumerate(parameters) if "Tensor" in types[i]
        ]
        self._written = [i for i, p in enumerate(parameters) if p.alias_info is not None]
        self.takes_axes = "Optional[List[int]]" in types
        self._takes_list = types[0] == "List[Tensor]"
        self._input_count = len(
            [*itertools.takewhile(lambda t: "Tensor" in t and "List" not in t, types)]
        )

        self.names = [parameter.name for parameter in parameters]
        fields: Any = collections.namedtuple("fields", self.names)  # type: ignore[misc]
        methods = {"operator": self, "run": lambda call, **changes: self(*call._replace(**changes))}
        self.call = make = type("Call", (fields, type("Ungiven", (), _UNGIVEN)), methods | fixed)
        title = "Strida" + self.name.title().replace("_", "")
        self._apply = type(title, (_Recorded,), {}).apply  # type: ignore[attr-defined]

        def map_over(info: Any, axes: Any, *arguments: Any) -> Any:
            result = vmap(make(*arguments), Batch(info.batch_size, make(*axes)))  # type: ignore[misc]
            return result, None if result is None else 0

        _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(self.name, self._under_autograd, "Autograd", with_keyset=True)
        self._dispatched = op = getattr(torch.ops.strida, self.name).default
        torch.library.register_kernel(op, None, lambda *given: kernel(make(*given)), lib=_LIBRARY)
        torch.library.register_fake(op, lambda *given: shape(make(*given)), lib=_LIBRARY)
        if vmap is not None:
            torch.library.register_vmap(op, map_over, lib=_LIBRARY)
        if self._written:
            torch.library.register_torch_dispatch(
                op, FunctionalTensorMode, self._under_the_compiler, lib=_LIBRARY
            )

    def _inputs(self, arguments: Any) -> Any:
        return arguments[0] if self._takes_list else arguments[: self._input_count]

    def record(self, run: Function, *arguments: Any) -> Any:
        """Has `run` make the call, and gives its result this operator's gradient."""
        return self._apply(*self._inputs(arguments), (self.call(*arguments), run))

    def _under_autograd(self, keys: Any, *arguments: Any) -> Any:
        """torch.func cannot use the gradients that torch.library registers. This works as those of
        PyTorch's own operators do: it records for one transform, and then goes on to the next."""

        def run(call: Any) -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return self._dispatched.redispatch(keys & torch._C._after_autograd_keyset, *call)

        def run_for_outer_transforms(call: Call) -> Any:
            with torch.enable_grad(), _pytorch.forward_ad._set_fwd_grad_enabled(True):
                return run(call)

        tensors = [
            t for i, _ in self.tensor_arguments for t in listed(arguments[i]) if t is not None
        ]
        recorded = [t for t in tensors if t.requires_grad] if is_grad_enabled() else []
        if self.backward is not None and _pytorch.forward_ad._current_level >= 0:
            for tensor in tensors:
                _pytorch.refuse_tangent(tensor, self.name)
        with enable_single_level_autograd_function():
            if recorded and self.backward is not None:
                return self.record(run_for_outer_transforms if in_transform() else run, *arguments)
            with torch.set_grad_enabled(is_grad_enabled() and not recorded):
                result = run(arguments)
            for tensor in [t for place in self._written for t in listed(arguments[place])]:
                torch.autograd.graph.increment_version(tensor)
                if recorded and not is_leaf_or_its_view(tensor) and tensor.dtype != torch.int64:
                    note_overwritten(tensor, _refuse_gradient, recorded[0])
            return result

    def _under_the_compiler(self, mode: Any, op: Any, types: Any, given: Any, named: Any) -> Any:
        """Where a custom operator writes to a view, Inductor takes a symbolic offset for 0. So the
        write goes to a copy of such a view, and PyTorch's own operator brings it back."""
        arguments, copies = list(given), []

        def destination(tensor: Tensor) -> Tensor:
            if get_base(tensor) is None or has_static_value(tensor.storage_offset()):
                return tensor
            copies.append((tensor, tensor.clone()))
            return copies[-1][1]

        with mode:
            for place in self._written:
                arguments[place] = _each(destination, arguments[place])
        result = mode.__torch_dispatch__(op, types, tuple(arguments), named)
        with mode:
            for view, copy in copies:
                view.copy_(copy)
        return result

    def __call__(self, *arguments: Any) -> Any:
        """The dispatcher costs ten times what a small kernel does, so plain tensors go round it."""
        if not is_dynamo_compiling() and not _core.is_watched():
            may_record, is_recorded = is_grad_enabled(), False
            for tensor in self._inputs(arguments):
                if type(tensor) not in _PLAIN_TYPES:
                    if tensor is None:
                        continue
                    break
                is_recorded = is_recorded or (may_record and tensor.requires_grad)
            else:
                try:
                    if not is_recorded:
                        return self.kernel(self.call(*arguments))
                    if self.backward is not None:
                        return self.record(self.kernel, *arguments)
                    with torch.no_grad():
                        return self.kernel(self.call(*arguments))
                except _NoMemoryError:
                    pass
        return self._dispatched(*arguments)


def is_leaf_or_its_view(tensor: Tensor) -> bool:
    """Of a leaf that requires grad."""
    base = tensor if tensor._base is None else tensor._base
    return base.requires_grad and base.is_leaf


def result_types(run: Callable[[], Any]) -> list[torch.dtype]:
    """Of the native call that `run` makes, from the library's query. The tensors need no memory."""
    return [getattr(torch, name) for name in _core.result_types(run)]


def native_operator(
    schema: str,
    function: str | None,
    extents: Function,
    adapt: Function | None = None,
    **rules: Any,
) -> Operator:
    """An operator that is one call of the native module, which gets its arguments by name.

    Args:
        function: The native function's name. None is the call's `op`.
        extents: Gives the shape that all the results have.
        adapt: Gives the native arguments that are not the call's own, by name.
        rules: As for Operator.
    """

    def kernel(call: Call) -> Any:
        name, changes = function or call.op, {} if adapt is None else adapt(call)
        arguments = _GETTERS[name](call)
        if changes:
            arguments = tuple(map(changes.get, _core.parameters[name], arguments))
        return native(name, *arguments)

    def shape(call: Call) -> Any:
        concrete = call._make(_each(lambda _: 1, list(call), _SYMBOLS))
        first = listed(call[0])[0]
        try:
            types = result_types(lambda: kernel(concrete))
        except (TypeError, ValueError):
            if type(first) in _PLAIN_TYPES:
                raise
            # A tracer would bury the error in one of its own. The graph raises it when it runs.
            types = [first.dtype] * schema.partition("->")[2].count("Tensor")
        results = tuple(first.new_empty(extents(call), dtype=dtype) for dtype in types)
        return results if len(results) > 1 else results[0]

    return Operator(schema, kernel, shape, **rules)
