"""strida's threads beside an OpenMP runtime that binds the main thread."""

import os

import pytest

from support import run_python

ALLOWED = sorted(os.sched_getaffinity(0))
MASKS_OF_THE_POOL = """
    import os, pathlib, time, numpy, torch, strida
    assert len(os.sched_getaffinity(0)) == 1, "OpenMP did not bind the main thread"
    print(strida.get_num_threads())
    strida.set_num_threads(2)
    for _ in range(20):  # After a pause, a thread may wake beside the caller, and move.
        strida.sum(numpy.ones((256, 16384)))  # A tensor would run on PyTorch's threads.
        time.sleep(0.005)
    for task in pathlib.Path("/proc/self/task").iterdir():
        if (task / "comm").read_text().strip() == "strida":
            while "(strida) S" not in (task / "stat").read_text():  # until it sleeps
                time.sleep(0.001)
            print(sorted(os.sched_getaffinity(int(task.name))))
"""


@pytest.mark.skipif(len(ALLOWED) < 2, reason="needs two processors")
def test_the_pool_keeps_all_processors_when_openmp_binds_the_caller():
    unbound = run_python("import strida; print(strida.get_num_threads())")
    bound = run_python(MASKS_OF_THE_POOL, OMP_PROC_BIND="CLOSE", OMP_PLACES="threads")
    assert bound.splitlines() == [unbound, str(ALLOWED)]


def test_a_process_that_is_confined_to_one_processor_stays_there():
    confined = f"import os; os.sched_setaffinity(0, [{ALLOWED[-1]}])\nif True:{MASKS_OF_THE_POOL}"
    assert run_python(confined, OMP_PROC_BIND="CLOSE").splitlines() == ["1", str(ALLOWED[-1:])]
