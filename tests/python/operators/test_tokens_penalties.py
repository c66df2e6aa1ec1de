"""penalize, beside transformers' logits processors and the dense form that servers use."""

import math

import numpy as np
import pytest
import torch
from transformers.generation import logits_process

import strida
from support import FLOATS, assert_same_bits, peak_bytes

RANDOM = np.random.default_rng(0)
LOGITS = 3 * RANDOM.standard_normal((4, 300), np.float32)
HISTORY = RANDOM.integers(0, 60, (4, 90))


def test_biases_and_repetition_have_the_bits_of_transformers(backend):
    bias = {3: 1.5, 250: -math.inf, 7: -4.25}
    processors = logits_process.LogitsProcessorList(
        [
            logits_process.SequenceBiasLogitsProcessor({(token,): v for token, v in bias.items()}),
            logits_process.RepetitionPenaltyLogitsProcessor(1.3),
        ]
    )
    expected = processors(torch.from_numpy(HISTORY), torch.from_numpy(LOGITS)).numpy()
    pair = list(bias), list(bias.values())
    found = strida.penalize(backend.put(LOGITS), backend.put(HISTORY), repetition=1.3, bias=pair)
    assert_same_bits(backend.get(found), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_row_has_its_own_prompt_and_penalties(backend, dtype):
    wide = np.float64 if dtype == np.float64 else np.float32
    history = np.where(HISTORY % 7 == 0, -1, HISTORY)
    prompt = np.array([[0], [30], [90], [1000]])
    repetition, frequency, presence = np.array([[1.1, 1, 0.8, 2], [0.3] * 4, [0, -1, 2, 3]], wide)
    uses = history[..., None] == np.arange(300)
    counts = (uses & (np.arange(90) >= prompt)[..., None]).sum(1).astype(wide)
    x, factor = LOGITS.astype(dtype).astype(wide), np.where(uses.any(1), repetition[:, None], 1)
    expected = np.where(x > 0, x / factor, x * factor) - frequency[:, None] * counts
    expected -= presence[:, None] * (counts > 0)

    settings = {"prompt_length": prompt, "repetition": repetition}
    settings |= {"frequency": frequency, "presence": presence}
    settings = {name: backend.put(values) for name, values in settings.items()}
    logits = backend.put(LOGITS.astype(dtype, order="F"))
    found = strida.penalize(logits, backend.put(history), **settings)
    assert_same_bits(backend.get(found), expected)
    assert strida.penalize(logits, backend.put(history), **settings, out=logits) is logits
    assert_same_bits(backend.get(logits), expected.astype(dtype))


def test_in_place_it_makes_no_table_and_serves_any_byte_order():
    logits = np.ones((4, 100_000), np.float16)
    assert peak_bytes(lambda: strida.penalize(logits, HISTORY, presence=1, out=logits)) < 10_000
    swapped = np.ones(3, ">f2")
    strida.penalize(swapped, [2, 2], frequency=1, out=swapped)
    assert swapped.tolist() == [1, 1, -1]


def test_a_masked_id_is_padding():
    history = np.ma.array([0, 1, 99], mask=[False, True, True])
    assert strida.penalize([4.0, 4.0], history, repetition=2).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("error", "name", "options"),
    [
        (IndexError, "history", {"history": [5, 300]}),
        (IndexError, "bias_ids", {"bias": ([2**70], [1])}),
        (TypeError, "history", {"history": [0.5]}),
        (ValueError, "history", {"history": HISTORY[:3]}),
        (TypeError, "bias", {"bias": {1: 2.0, 3: 4.0}}),
        (ValueError, "bias_values", {"bias": ([1, 2], [1, 2, 3])}),
        (ValueError, "repetition", {"repetition": 0}),
        (ValueError, "repetition", {"repetition": [1, 1, -1, 1]}),
        (ValueError, "frequency", {"frequency": math.nan}),
        (ValueError, "prompt_length", {"prompt_length": -1}),
        (TypeError, "out", {"out": LOGITS.astype(np.float16)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_argument_and_write_nothing(error, name, options):
    logits = LOGITS.copy()
    with pytest.raises(error, match=f"^penalize: {name}: expected"):
        strida.penalize(logits, **{"history": HISTORY, "presence": 1, "out": logits} | options)
    assert_same_bits(logits, LOGITS)
