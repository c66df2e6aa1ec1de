"""Times a call's work on the device apart from what it costs the host."""

import dataclasses
import statistics
import time
from collections.abc import Callable
from typing import Any

BATCHES = 5
# A batch lasts about this long. Its launches must fit in the driver's queue of about a thousand.
BATCH_SECONDS = 0.002
MOST_CALLS = 20
# No GPU's clock is faster, so a pause is at least as long as it was meant to be.
_CYCLES_PER_SECOND = 3e9
_TRIES = 3
# A call that takes longer is timed in one batch.
_SLOW_SECONDS = 0.02


@dataclasses.dataclass
class Times:
    """Medians for one call, in seconds."""

    device: float
    host: float
    # The device had to wait for the host, so its time is only an upper bound.
    starved: bool = False


def _queue_calls(call: Callable[[], Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def _batch(cuda: Any, call: Callable[[], Any], count: int, pause: float) -> Times:
    """The calls are queued while the device pauses, so that it then runs them without a gap."""
    start, end = (cuda.Event(enable_timing=True) for _ in range(2))
    cuda._sleep(int(pause * _CYCLES_PER_SECOND))
    start.record()
    host = _queue_calls(call, count)
    end.record()
    starved = start.query()
    end.synchronize()
    return Times(start.elapsed_time(end) / 1e3 / count, host, starved)


def time_on_device(cuda: Any, call: Callable[[], Any]) -> Times:
    """`cuda` is torch.cuda."""
    _batch(cuda, call, 1, 0)  # loads the kernels and grows the allocator
    once = _batch(cuda, call, 1, 0)
    count = max(1, min(MOST_CALLS, int(BATCH_SECONDS / max(once.device, once.host))))
    pause = 2 * count * once.host + BATCH_SECONDS / 4
    tries, repeats = (_TRIES, BATCHES) if once.device < _SLOW_SECONDS else (1, 1)
    for _ in range(tries):
        batches = [_batch(cuda, call, count, pause) for _ in range(repeats)]
        if fed := [batch for batch in batches if not batch.starved]:
            break
        pause *= 2
    return Times(
        statistics.median(batch.device for batch in fed or batches),
        statistics.median(batch.host for batch in batches),
        starved=not fed,
    )


def time_on_cpu(call: Callable[[], Any]) -> Times:
    """For a dry run, where the host does all the work."""
    seconds = _queue_calls(call, 1)
    return Times(seconds, seconds)
