"""Makes `import strida.numpy.linalg` give NumPy's own module, and likewise all the others."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """A finder for sys.meta_path, and the loader of what it finds.

    It must come first, or Python would load a second copy of a module such as numpy.lib.format.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith("strida.numpy.") and importlib.util.find_spec(_original(name)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_original(module.__name__))


def _original(name: str) -> str:
    return name.removeprefix("strida.")
