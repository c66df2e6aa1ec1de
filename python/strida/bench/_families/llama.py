"""llama.cpp's sampler as a peer, if STRIDA_LLAMA_LIBRARY names its shared library."""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import c_bool, c_float, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any, NamedTuple

import numpy as np

from strida.bench._cases import Case
from strida.bench._machine import Array, widened

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class _Candidates(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("selected", c_int64), ("sorted", c_bool))


class _ChainOptions(ctypes.Structure):
    _fields_ = (("no_perf", c_bool),)


class Draws(NamedTuple):
    """Its random numbers are its own, so each token comes with its chance."""

    ids: Array
    chances: Array


@functools.cache
def library() -> Any:
    path = os.environ.get("STRIDA_LLAMA_LIBRARY")
    return ctypes.CDLL(path) if path else None


def _made(name: str, *arguments: Any) -> c_void_p:
    function = getattr(library(), f"llama_sampler_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def sampler(case: Case, logits: Array, temperature: float) -> Callable[[], Draws]:
    """The lists of candidates are built ahead, so a call only copies one and runs the chain."""
    chain, llama = _made("chain_init", _ChainOptions(True)), library()
    for step in (
        _made("init_top_k", c_int32(case.k)),
        _made("init_temp", c_float(temperature)),
        _made("init_top_p", c_float(case.top_p), c_size_t(0)),
        _made("init_min_p", c_float(case.min_p), c_size_t(0)),
        _made("init_dist", c_uint32(0)),
    ):
        llama.llama_sampler_chain_add(chain, step)
    lists = np.zeros(logits.shape, _CANDIDATE)
    lists["id"], lists["logit"] = np.arange(logits.shape[1]), widened(logits)
    own = lists[0].copy()

    def draw(row: Array) -> Any:
        ctypes.memmove(own.ctypes.data, row.ctypes.data, row.nbytes)
        candidates = _Candidates(own.ctypes.data, len(own), -1, False)
        llama.llama_sampler_apply(chain, ctypes.byref(candidates))
        return own[candidates.selected].item()

    def call() -> Draws:
        ids, _, chances = zip(*map(draw, lists), strict=True)
        return Draws(np.array(ids), np.array(chances))

    return call
