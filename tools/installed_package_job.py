"""Checks an installed strida on any system. It needs nothing else but NumPy."""

import importlib.metadata
import re
from pathlib import Path

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as features

import strida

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
print(info)
