"""Checks an installed strida on any system. It needs nothing else but NumPy.

usage: installed_package_job.py [cuda]
"""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as features

import strida


def seeks_driver(call: str) -> bool:
    """Whether a fresh process asks glibc's loader for CUDA's driver, be there one or not."""
    command = [sys.executable, "-c", f"import strida; {call}"]
    run = subprocess.run(command, env=os.environ | {"LD_DEBUG": "libs"}, capture_output=True)
    return b"libcuda.so" in run.stderr


checkout = Path(__file__).resolve().parent.parent
package = Path(strida.__file__).parent
distribution = importlib.metadata.distribution("strida")
assert package == distribution.locate_file("strida"), package
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
assert all((package / name / "__init__.py").exists() for name in ("torch", "distributed"))

assert distribution.version == strida.__version__
notices = distribution.read_text("licenses/THIRD_PARTY_NOTICES") or ""
for name in ("Highway", "DLPack", "nanobind", "robin-map", "NumPy", "libc++", "mingw-w64"):
    assert f"==== {name}" in notices, name

# NumPy has a detection of its own.
info = strida.build_info()
widest = {"AVX512BW": "avx512", "AVX2": "avx2", "SSE2": "sse2", "ASIMD": "neon"}
assert info["cpu_isa"].startswith(next(isa for name, isa in widest.items() if features[name])), info

readme = (checkout / "README.md").read_text("utf-8")
examples = re.findall(r"^```python\n(.*?)^```$", readme, re.MULTILINE | re.DOTALL)
assert examples
exec("".join(examples), {})

logits = np.random.default_rng(0).standard_normal((8, 50_257), np.float32)
values, indices = strida.topk(logits, 50)
assert np.array_equal(indices, np.argsort(-logits, kind="stable")[:, :50])
assert np.array_equal(strida.mesh_take(logits, {1: indices}, batched=True), values)
assert np.allclose(strida.sum_squares(logits, 1), np.square(logits, dtype=float).sum(1))
assert np.isclose(strida.global_norm([logits]), np.linalg.norm(logits.astype(float)))

if sys.argv[1:] == ["cuda"]:
    assert info["cuda"], info
    assert not seeks_driver("strida.sum([1.0])") and seeks_driver("strida.synchronize('cuda:0')")
print(info)
