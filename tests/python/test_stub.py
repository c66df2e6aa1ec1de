"""_core.pyi, by which mypy checks the calls of the native module, describes that module."""

import ast
from pathlib import Path

import numpy as np

from strida import _core


def declared():
    """Each name of the stub, with its parameters' names if it is a function."""
    names = {}
    for node in ast.parse(
        Path(__file__).parents[2].joinpath("python/strida/_core.pyi").read_text()
    ).body:
        if isinstance(node, ast.FunctionDef):
            names[node.name] = tuple(parameter.arg for parameter in node.args.args)
        elif isinstance(node, ast.Assign):
            names[node.targets[0].id] = names[node.value.id]
        elif isinstance(node, ast.AnnAssign):
            names[node.target.id] = None
    return {name: parameters for name, parameters in names.items() if name[0] != "_"}


def test_the_stub_has_the_names_and_the_parameters_of_the_module():
    stub = declared()
    assert set(stub) == {name for name in vars(_core) if name[0] != "_"}
    for op, parameters in _core.parameters.items():
        # One function serves all the reductions, and each is declared with those that it takes.
        is_shared = parameters == _core.parameters["var"]
        assert stub[op] == (parameters[: len(stub[op])] if is_shared else parameters)


def test_result_types_come_from_the_query_alone():
    huge = np.broadcast_to(np.int8(1), (10**15, 2))
    assert _core.result_types(lambda: _core.sum(huge, 1)) == ["int64"]
    assert _core.result_types(lambda: _core.topk(huge, 1, 1, True, True)) == ["int8", "int64"]
    assert _core.sum(huge[:2], 1).tolist() == [2, 2]
