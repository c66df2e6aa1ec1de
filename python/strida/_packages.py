"""Recognizes the classes and modules of packages that strida does not import itself.

Another thread may be importing one, and its entry in sys.modules then lacks most of its names.
"""

import importlib
import sys
from types import ModuleType


def lineage(cls: type) -> tuple[str, ...]:
    """The class and its bases, nearest first, each as its package and name: "torch.Tensor"."""
    return tuple(f"{str(c.__module__).partition('.')[0]}.{c.__name__}" for c in cls.__mro__)


def loaded(name: str) -> ModuleType | None:
    """The module, if the program has imported it. An import that is under way is waited for."""
    return None if sys.modules.get(name) is None else importlib.import_module(name)
