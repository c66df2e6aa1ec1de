"""An input that is moved to a destination which it overlaps is read as if copied first."""

import numpy as np
import pytest

import strida
from support import peak_bytes

# Each takes x = [3, 0, 1, 2] as int64.
CALLS = {
    "values": (lambda x: strida.mesh_set(x, {0: [1, 2, 3, 0]}, x), [2, 3, 0, 1]),
    "added values": (lambda x: strida.mesh_add(x, {0: slice(1, None)}, x[:3]), [3, 3, 1, 3]),
    "index": (lambda x: strida.mesh_set(x, {0: x}, [9, 8, 7, 6]), [8, 7, 6, 9]),
    "index and values": (lambda x: strida.mesh_add(x, {0: x[:2]}, x[2:]), [5, 0, 1, 3]),
    "x and index": (lambda x: strida.mesh_take(x, {0: x}, out=x), [2, 3, 0, 1]),
    "flatten": (lambda x: strida.flatten([x[1:], x[:1]], out=x), [0, 1, 2, 3]),
    "unflatten": (lambda x: strida.unflatten(x, [x[1:], x[:1]]), [2, 3, 0, 1]),
}


@pytest.mark.parametrize(("call", "expected"), CALLS.values(), ids=CALLS)
def test_the_input_is_read_first(backend, call, expected):
    x = backend.put(np.array([3, 0, 1, 2]))
    call(x)
    assert backend.get(x).tolist() == expected


def test_views_that_only_interleave_are_not_copied():
    x = np.arange(200_000)
    assert peak_bytes(lambda: strida.mesh_set(x[::2], {}, x[1::2])) < 10_000
    assert (x[::2] == np.arange(1, 200_000, 2)).all()


def test_other_faults_are_still_refused(backend):
    x = backend.put(np.arange(4))
    with pytest.raises(ValueError, match=r"^mesh_set: values: expected a shape"):
        strida.mesh_set(x, {0: [0, 1]}, x)
    with pytest.raises(ValueError, match=r"^unflatten: tensors\[1\]: .*overlaps"):
        strida.unflatten(x, [x[:2], x[1:3]])
    assert backend.get(x).tolist() == [0, 1, 2, 3]
