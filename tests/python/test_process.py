"""Imports, threads, fork and memory."""

import inspect
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import strida
from support import run_python, torch

COUNT_THREADS = "import os; count_threads = lambda: len(os.listdir('/proc/self/task'))"
reads_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")


@reads_proc
def test_import_loads_no_framework_and_starts_no_thread():
    run_python(f"""
        {COUNT_THREADS}
        before = count_threads()  # An emulator has one of its own.
        import sys, strida
        strida.build_info(), strida.get_num_threads(), strida.synchronize()
        assert not {{"numpy", "torch"}} & set(sys.modules) and count_threads() == before
        assert strida.sum([1, 2]) == 3 and "torch" not in sys.modules
    """)


def test_every_public_function_is_typed_and_documented():
    for function in filter(inspect.isfunction, map(vars(strida).get, strida.__all__)):
        assert function.__doc__
        assert {*inspect.signature(function).parameters, "return"} == set(function.__annotations__)


def test_build_info():
    info = strida.build_info()
    assert info["version"] == strida.__version__
    assert info["cpu_isa"] in ("sse2", "avx2", "avx512", "avx512_zen4", "neon")
    assert info["cuda"] is None or info["cuda"][0].isdigit()


def test_thread_count(threads):
    threads(np.int8(3))
    assert strida.get_num_threads() == 3
    for bad, error in (
        (0, ValueError),
        (257, ValueError),
        (2**32 + 1, ValueError),
        ("2", TypeError),
    ):
        with pytest.raises(error, match=r"^set_num_threads: n: expected"):
            threads(bad)
    assert strida.get_num_threads() == 3
    assert (
        run_python("import strida; print(strida.get_num_threads())", STRIDA_NUM_THREADS="5") == "5"
    )


def test_an_unknown_way_to_prefetch_is_refused_by_name():
    source = """
        import strida
        try:
            strida.sum([1.0])
        except ValueError as error:
            print(error)
    """
    message = run_python(source, STRIDA_CPU_PREFETCH="all")
    assert message == 'sum: STRIDA_CPU_PREFETCH: expected lines or pages, got "all"'


def test_synchronize_names_devices():
    for device in (None, "cpu", torch.device("cpu"), np.ones(1).device):
        assert strida.synchronize(device) is None
    for device in ("tpu", -1, 1.5):
        with pytest.raises(ValueError, match=r"^synchronize: device: expected"):
            strida.synchronize(device)
    for device in ("cuda:999", 999):
        with pytest.raises((RuntimeError, TypeError, ValueError), match=r"^synchronize: .*CUDA"):
            strida.synchronize(device)


@reads_proc
def test_tensors_run_on_pytorchs_threads_unless_more_are_asked_for():
    run_python(f"""
        {COUNT_THREADS}
        import torch, strida
        torch.set_num_threads(2)
        x = torch.ones(1 << 23)
        x.sum()
        before = count_threads()
        assert strida.sum(x) == len(x) and count_threads() == before
        strida.set_num_threads(2)
        assert strida.sum(x) == len(x) and count_threads() == before
        strida.set_num_threads(4)
        assert strida.sum(x) == len(x) and count_threads() == before + 3
    """)


@reads_proc
def test_one_thread_means_one_for_tensors_too():
    run_python(f"""
        {COUNT_THREADS}
        import numpy, torch, strida
        torch.set_num_threads(2)
        strida.set_num_threads(1)
        x = torch.from_numpy(numpy.ones(1 << 23))
        before = count_threads()
        assert strida.sum(x) == len(x) and count_threads() == before
    """)


LONG_CALLS = {
    "a large input": lambda x, _: strida.sum(x),
    "a large result": lambda x, index: strida.mesh_take(x[:1].reshape(1, 1, 1), index),
    "a large selection": lambda x, index: strida.mesh_add(x[:1].reshape(1, 1, 1), index, 0),
}


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_the_gil_is_released(call):
    """With no switches by the clock, the other thread runs only while a call lets go of the GIL."""
    x, go, ran = np.ones(1 << 22), threading.Event(), []
    index = dict.fromkeys(range(3), np.zeros(100, np.int64))
    call(x, index)
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(call(x, index) is not None and ran for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_many_threads_at_once(backend):
    def work(seed):
        values = np.random.default_rng(seed).permutation(300_000)
        x = backend.put(values)
        for _ in range(10):
            assert backend.get(strida.sum(x)) == values.sum()
            assert backend.get(strida.topk(x, 1).indices) == values.argmax()
            with pytest.raises(ValueError, match=f"got {seed + 1}"):
                strida.sum(x, seed + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))


@forks
@pytest.mark.parametrize("module", ["numpy", "torch"])
def test_fork_while_another_thread_is_in_a_call(module):
    run_python(f"""
        import os, signal, threading, strida, {module}
        x, stop = {module}.ones(1 << 22), threading.Event()
        strida.sum(x)
        def keep_calling():
            while not stop.is_set():
                strida.sum(x)
        threading.Thread(target=keep_calling).start()
        try:
            for _ in range(5):
                if (child := os.fork()) == 0:
                    signal.alarm(60)
                    os._exit(0 if strida.sum(x).item() == 4_194_304 else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            stop.set()
    """)


@pytest.mark.parametrize(
    "x", ["numpy.ones(5000)", "numpy.ones(50_000, '>f4')", "__import__('torch').ones(1 << 20)"]
)
def test_exit_while_daemon_threads_are_in_calls(x):
    run_python(f"""
        import sys, threading, time, numpy, strida
        x, results = {x}, []
        def keep_calling():
            while True:  # PyTorch itself aborts if the exit finds a thread freeing a tensor.
                results.append(strida.sum(x))
        class SlowToGo:  # so that the threads come back while the interpreter is exiting
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        sys.modules["slow"] = SlowToGo()
        strida.sum(x)
        for _ in range(3):
            threading.Thread(target=keep_calling, daemon=True).start()
        time.sleep(0.1)
    """)


@forks
def test_first_import_in_a_child_of_a_process_that_used_openmp():
    run_python("""
        import os, signal, torch
        torch.set_num_threads(2)
        x = torch.ones(1 << 22)
        x.sum()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            import strida
            os._exit(0 if strida.sum(x).item() == 4_194_304 else 1)
        assert os.waitpid(child, 0)[1] == 0
    """)


@reads_proc
def test_memory_does_not_grow_over_a_million_calls():
    """A leak of 32 bytes in any one of the calls would add 1.5 MB."""
    growth = run_python("""
        import contextlib, os, sys, array_api_strict, numpy, torch, strida
        def resident():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")
        arrays = numpy.ones((2, 4)), torch.ones(2, 4)
        swapped, foreign = numpy.ones(3, ">f4"), array_api_strict.ones(3)
        def twenty_calls():
            for x in arrays:
                strida.sum(x), strida.mean(x, (0,), dtype="float32"), strida.topk(x, 2)
                strida.mesh_take(x, {0: [1], 1: slice(2)}), strida.mesh_set(x, {0: [0]}, 1)
                strida.flatten([x, x]), strida.check_non_finite([x], scale=1.0)
                with contextlib.suppress(ValueError):
                    strida.sum(x, 5)
                with contextlib.suppress(TypeError):
                    strida.global_norm([x, None])
            strida.mesh_set(swapped, {0: range(1)}, [1]), strida.sum(foreign)
        def state(rounds):
            for _ in range(rounds):
                twenty_calls()
            return resident(), [sys.getrefcount(x) for x in (*arrays, swapped, foreign)]
        before, after = state(1000), state(50_000)
        assert before[1] == after[1]
        print(after[0] - before[0])
    """)
    assert int(growth) < 1_000_000
