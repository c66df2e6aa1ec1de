"""Contiguous masks, which compress x or become positions without NumPy's help."""

import numpy as np
import pytest

import strida
from support import torch


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex64])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99, 1])
def test_a_mask_selects_as_in_numpy(threads, dtype, share):
    threads(3)
    random = np.random.default_rng(2)
    for length in (0, 1, 63, 64, 65, 200, 400_003):
        x = random.integers(0, 200, length + 1).astype(dtype)[1:]
        # Any byte but 0 is true.
        mask = ((random.random(length) < share) * random.integers(1, 256, length)).astype(np.uint8)
        index, expected = {0: mask.view(bool)}, x[mask != 0]
        np.testing.assert_array_equal(strida.mesh_take(x, index), expected, strict=True)
        np.testing.assert_array_equal(strida.mesh_take(x[::-1], index), x[::-1][mask != 0])
        target = strida.mesh_set(np.zeros_like(x), index, expected)
        np.testing.assert_array_equal(target, np.where(mask != 0, x, 0))
        np.testing.assert_array_equal(strida.mesh_set(x.copy(), index, 7), np.where(mask, 7, x))
        np.testing.assert_array_equal(strida.mesh_add(x.copy(), index, 1), x + (mask != 0))


def test_a_mask_or_values_that_are_part_of_x_count_as_copies():
    x = np.arange(200)
    strida.mesh_set(x, {0: x >= 100}, x[50:150])
    assert x.tolist() == [*range(100), *range(50, 150)]
    flags = np.arange(200) % 3 == 0
    assert not strida.mesh_set(flags, {0: flags}, False).any()


def test_tensors_and_destinations():
    x = torch.arange(300.0)
    mask = x % 3 == 1
    assert strida.mesh_take(x, {-1: mask}).equal(x[mask])
    assert strida.mesh_take(x, {0: mask}, out=torch.empty(200)[::2]).equal(x[mask])
    with pytest.raises(ValueError, match="distinct axes"):
        strida.mesh_take(x, {0: mask, -1: mask})
    with pytest.raises(ValueError, match="mask of length 300"):
        strida.mesh_take(x, {0: mask[1:]})
