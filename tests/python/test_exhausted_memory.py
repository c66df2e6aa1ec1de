"""Calls in a process whose address space is used up."""

from support import run_python

# The threads exist, but have never sorted, and the library has never failed.
EXHAUST = """
    import ctypes, resource, numpy as np, strida
    x = np.random.default_rng(0).random((64, 30_000), np.float32)
    out = np.empty((64, 2000), np.float32), np.empty((64, 2000), np.int64)
    strida.set_num_threads(4)
    strida.sum(x)
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    libc.free.argtypes = [ctypes.c_void_p]
    # Freed memory that the calling thread's heap keeps, so that its scratch memory may fit.
    libc.mallopt(-3, 1 << 25), libc.mallopt(-1, 1 << 30), libc.free(libc.malloc({room}))
    pages = int(open("/proc/self/statm").read().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize(), resource.RLIM_INFINITY))
"""


def test_workers_allocate_nothing():
    run_python(
        EXHAUST.format(room=30 << 20)
        + """
    for _ in range(20):
        strida.topk(x, 2000, out=out)
    assert (out[0][:, 0] == x.max(1)).all()
    """
    )


def test_the_first_failure_is_a_memory_error():
    run_python(
        EXHAUST.format(room=0)
        + """
    strida.topk(x[:1, :9], 2)
    leave = libc._exit
    for size in 1 << 20, 1 << 12, 1 << 8, 16:
        while libc.malloc(size):
            pass
    try:
        strida.topk(x, 2000, out=out)
    except MemoryError:
        leave(0)
    leave(1)
    """
    )
