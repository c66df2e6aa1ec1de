"""No modules of the package import each other in a circle, or a package that they do not need."""

import ast
import functools
import graphlib
import re
import shutil
from pathlib import Path

import pytest

from support import run_python

SOURCE = Path(__file__).parents[2] / "python"


@functools.cache
def _import_statements(text):
    """Those inside functions too."""
    return [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]


def _names_imported(path, package):
    for node in _import_statements(path.read_text()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        else:
            start = package.rsplit(".", node.level - 1)[0] if node.level else None
            origin = ".".join(filter(None, [start, node.module]))
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def _prefixes(name):
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def import_graph(source):
    """Maps each module to those that it needs.

    It needs the module that holds a name, and the packages around that one, except for its own:
    those have begun to load before it.
    """
    native = "".join(path.read_text() for path in source.glob("src/**/*.?pp"))
    imported = {"strida._core": re.findall(r'"(strida\.\w+)"', native)}
    for path in source.glob("strida/**/*.py"):
        name = ".".join(path.relative_to(source).with_suffix("").parts)
        package = name.rpartition(".")[0]
        imported[name.removesuffix(".__init__")] = list(_names_imported(path, package))
    graph = {module: set() for module in imported}
    for module, names in imported.items():
        for name in names:
            chain = [prefix for prefix in _prefixes(name) if prefix in graph]
            graph[module] |= {*chain[-1:], *set(chain) - set(_prefixes(module))} - {module}
    return graph


def test_there_is_no_circle():
    graph = import_graph(SOURCE)
    assert "strida.torch._calls" in graph["strida._routing"]
    assert "strida._pytorch" in graph["strida._core"]
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("torch/_operator.py", "from strida.torch._mesh import TAKE"),
        ("torch/_writes.py", "from . import _lists"),
        ("torch/_mesh.py", "def later():\n    import strida._routing"),
        ("torch/_clipping.py", "from strida._lists import global_norm"),  # by way of its package
        ("_lists.py", "from strida import topk"),
        ("_pytorch.py", "from strida import _core"),
    ],
)
def test_a_planted_circle_is_found(tmp_path, file, line):
    shutil.copytree(SOURCE, tmp_path / "python", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "python/strida" / file).open("a") as module:
        module.write(f"{line}\n")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(tmp_path / "python")).prepare()


def test_each_module_imports_only_the_packages_that_it_serves():
    run_python("""
        import sys
        def loaded():
            return {"dask", "distributed", "numpy", "pandas", "torch", "xarray"} & set(sys.modules)
        import strida
        assert loaded() == set()
        assert strida.numpy.nanmean(strida.numpy.ones(3)) == 1 and loaded() == {"numpy"}
        sys.modules["dask"] = None
        import strida.xarray, xarray
        assert xarray.DataArray([1.0, 3.0]).strida.mean() == 2 and "torch" not in sys.modules
    """)


@pytest.mark.parametrize("name", ["numpy.ma", "torch", "torch._dynamo"])
def test_a_call_while_another_thread_imports(name):
    """Until its import ends, a module in sys.modules is empty."""
    run_python(f"""
        import sys, types, numpy as np, strida
        for name in {name!r}, {name.partition(".")[0]!r}:
            sys.modules.setdefault(name, types.ModuleType(name))
        assert strida.sum(np.ones(2)) == strida.max([1, 2]) == 2
        assert strida.max(np.zeros(2, "m8[s]")) == np.timedelta64(0, "s")
    """)


def test_first_calls_on_many_threads():
    run_python("""
        import sys, threading, numpy as np, strida.numpy as snp
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-6)
        start = threading.Barrier(8)
        def first(_):
            start.wait()
            return snp.quantile(np.arange(5.0), 0.5)
        assert list(ThreadPoolExecutor(8).map(first, range(8))) == [2] * 8
    """)
