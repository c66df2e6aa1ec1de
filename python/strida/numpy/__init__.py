"""NumPy, with its reductions and quantiles run by strida: `import strida.numpy as np`.

The functions keep NumPy's signatures, result types, scalars, warnings and errors. A call that
strida cannot serve with NumPy's meaning goes to NumPy, and every other name is NumPy's own.
"""

import sys as _sys
import typing as _typing

import numpy as _numpy

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from strida.numpy import _quantiles, _reductions, _submodules
    from strida.numpy._serving import replacement as _replacement

    _sys.meta_path.insert(0, _submodules.Aliases())

    for _name, _serve in (_reductions.SERVERS | _quantiles.SERVERS).items():
        globals()[_name] = _replacement(_name, _serve, skipna=False)
        globals()[f"nan{_name}"] = _replacement(f"nan{_name}", _serve, skipna=True)

    def __getattr__(name: str) -> object:
        """Keeps each name once it is used, so that the next use costs nothing."""
        value = globals()[name] = getattr(_numpy, name)
        return value

    def __dir__() -> list[str]:
        return dir(_numpy)
