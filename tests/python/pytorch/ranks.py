"""Real processes in a gloo group on loopback, started once to run many functions."""

import datetime
import multiprocessing
import os
import traceback

import torch
import torch.distributed as dist

# Only a hang takes this long.
TIMEOUT_SECONDS = 180


def _serve(rank, count, rendezvous, pipe):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=TIMEOUT_SECONDS)
    dist.init_process_group("gloo", f"file://{rendezvous}", timeout, count, rank)
    groups = {size: dist.new_group(range(count - size, count)) for size in range(1, count)}
    while job := pipe.recv():
        size, function, arguments = job
        try:
            if size == count or dist.get_rank(groups[size]) >= 0:
                function(groups.get(size), *arguments)
            pipe.send(None)
        except BaseException:  # pytest's failures are no Exceptions
            pipe.send(f"rank {rank}: {traceback.format_exc()}")
    dist.destroy_process_group()


class Ranks:
    def __init__(self, count, folder):
        context = multiprocessing.get_context("forkserver")
        # So that the ranks need not each import these, which takes longer than all the checks.
        context.set_forkserver_preload(["strida.torch", "torch.distributed.fsdp"])
        self._pipes, self._processes = [], []
        for rank in range(count):
            ours, theirs = context.Pipe()
            arguments = rank, count, folder / "rendezvous", theirs
            self._processes.append(context.Process(target=_serve, args=arguments, daemon=True))
            self._processes[-1].start()
            self._pipes.append(ours)

    def run(self, size, function, *arguments):
        """Runs function(group, *arguments) on the last `size` ranks. The world's group is None."""
        for pipe in self._pipes:
            pipe.send((size, function, arguments))
        failures = [p.recv() if p.poll(TIMEOUT_SECONDS) else "a rank hangs" for p in self._pipes]
        assert not any(failures), "\n".join(filter(None, failures))

    def close(self):
        for pipe in self._pipes:
            pipe.send(None)
        for process in self._processes:
            process.join(TIMEOUT_SECONDS)
            assert process.exitcode == 0
