"""Checks and times one case."""

import dataclasses

from strida import _core
from strida.bench import _narrow_numpy
from strida.bench._cases import Case
from strida.bench._families import lists, mesh, reductions, selection, tokens
from strida.bench._job import Job
from strida.bench._limit import limit_timers
from strida.bench._machine import Machine
from strida.bench._timing import Timer, estimate, race, timer

_PREPARERS = {
    "selection": selection.prepare,
    "reductions": reductions.prepare,
    "mesh": mesh.prepare,
    "lists": lists.prepare,
    "tokens": tokens.prepare,
}
# How much more rounding error a peer may have than strida, and still be doing the same job.
_PEER_SLACK = 8
# A library's other ways to write a case stay in the race if they are this close to its best.
_CONTENDING_FACTOR = 1.3


class WrongResultError(Exception):
    pass


@dataclasses.dataclass
class Measurement:
    """Times are medians, in seconds."""

    case: str
    family: str
    bytes: int
    scratch_bytes: int
    strida: float
    limit: float
    peers: dict[str, float]
    # Peers that lack the case or gave another result, with the reason.
    left_out: dict[str, str]

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest_peer] / self.strida


def library_of(peer: str) -> str:
    return peer.split()[0]


def checked_job(case: Case, machine: Machine) -> Job:
    job = _PREPARERS[case.family](case, machine)
    if not job.is_right(job.strida(), 1):
        raise WrongResultError(f"strida gave a wrong result for {case}")
    return job


def _checked_peers(job: Job, machine: Machine, left_out: dict[str, str]) -> dict[str, Timer]:
    timers = {}
    for name, call in job.peers:
        if not machine.on_cpu and library_of(name) != "torch":
            continue
        job.reset()
        try:
            result = call()
        except (RuntimeError, TypeError) as error:  # such as a type that it lacks
            left_out[name] = str(error).splitlines()[0]
            continue
        if job.is_right(result, _PEER_SLACK):
            timers[name] = timer(machine, call)
        else:
            left_out[name] = "another result"
    return timers


def measure(case: Case, machine: Machine, *, with_peers: bool) -> Measurement:
    job = checked_job(case, machine)
    left_out: dict[str, str] = {}
    peers = _checked_peers(job, machine, left_out) if with_peers else {}
    if with_peers and machine.on_cpu:
        peers |= _narrow_numpy.timers(case)
    limits = {f"limit {i}": each for i, each in enumerate(limit_timers(machine, job))}
    contenders = {"strida": timer(machine, job.strida), **limits, **peers}

    estimates = {name: estimate(contender) for name, contender in contenders.items()}
    for name, seconds in estimates.items():
        rivals = (estimates[other] for other in estimates if library_of(other) == library_of(name))
        if seconds > _CONTENDING_FACTOR * min(rivals):
            del contenders[name]
    medians = race(contenders, estimates)
    return Measurement(
        str(case),
        case.family,
        job.size,
        _core.workspace_size(job.strida),
        medians["strida"],
        min(medians[name] for name in limits if name in medians),
        {name: medians[name] for name in peers if name in medians},
        left_out,
    )
