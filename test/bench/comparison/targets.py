"""gpuipc's targets for speed, and the verdict on each. Only default parameters are judged."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .plan import CROWDS, FLOOR, PEER
from .results import Case, Key, Results

JUDGED = "gpuipc"
# The share of the speed that a target of 1 gives up to noise.
NOISE = 0.05
K, M = 1 << 10, 1 << 20

MET, MISSED, NO_RIVAL, NOT_MEASURED = "met", "MISSED", "nothing to compare with", "not measured"

# Benchmark, memory, sizes, and times as fast as the faster peer: shared, and under MPS.
FASTER = [
    ("pingpong", "device", (8, 4 * K, 64 * K), 5, 1),
    ("pingpong", "device", (M,), 2, 1),
    ("pingpong", "device", (16 * M, 128 * M), 1, 1),
    ("window", "device", (8, 4 * K), 1, 1),
    ("window", "device", (64 * K, M), 3, 3),
    ("window-two-way", "device", (8, 4 * K), 1, 1),
    ("window-two-way", "device", (64 * K, M), 3, 3),
    ("flood", "device", (512,), 10, 1),
    ("self", "device", (256 * M,), 1, 1),
    ("halo", "device", (512 * K,), 1.5, 1.2),
    ("allreduce", "device", (8, 64 * M), 1, 1),
    ("pingpong", "pool", (128 * M,), 4, 10),
    ("pingpong", "vmm", (128 * M,), 1, 2),
    ("pingpong", "managed", (128 * M,), 2, 2),
    ("free-loop", "device", (80 * M,), 1, 1),
    ("face", "device", (128 * K,), 50, 50),
]

# Benchmark, memory, sizes, the rival's role, and how much longer than the rival gpuipc may take.
CLOSE = [
    ("pingpong", "device", (128 * M,), FLOOR, 0.05),
    ("pingpong", "host", (8, 4 * K, 64 * K, M, 16 * M), PEER, 0.10),
    *((f"crowd-{ranks}", "host", (8,), PEER, 0.10) for ranks in CROWDS),
    ("put", "device", (16 * M,), PEER, 0.20),
    ("put", "host", (8, 64 * K, 16 * M), PEER, 0.10),
    ("get", "host", (8, 64 * K, 16 * M), PEER, 0.10),
    ("accumulate", "host", (8, 64 * K), PEER, 0.10),
    ("startup", "host", (0,), PEER, 0.10),
]

HOLD_NOTHING = [("free-loop", "device", 80 * M), ("free-loop-growing", "device", 80 * M)]


@dataclass(frozen=True)
class Verdict:
    case: str
    target: str
    found: str
    outcome: str


def _outcome(met: bool) -> str:
    return MET if met else MISSED


def _unjudged(key: Key, case: Case, target: str) -> Verdict:
    return Verdict(key.title(), target, "-", NO_RIVAL if case.time(JUDGED) else NOT_MEASURED)


def _faster(key: Key, case: Case, times: float) -> Verdict:
    target = f"{times:g}x as fast"
    speed = case.speed(JUDGED, PEER)
    if speed is None:
        return _unjudged(key, case, target)
    return Verdict(key.title(), target, f"{speed:.2f}x {case.best(PEER)}",
                   _outcome(speed >= (1 - NOISE if times == 1 else times)))


def _close(key: Key, case: Case, role: str, margin: float) -> Verdict:
    rival = "raw" if role == FLOOR else "sm" if key.memory == "host" else "ucx"
    target = f"time within {margin:.0%} of {rival}"
    speed = case.speed(JUDGED, role)
    if speed is None:
        return _unjudged(key, case, target)
    return Verdict(key.title(), target, f"{1 / speed - 1:+.1%}",
                   _outcome(speed * (1 + margin) >= 1))


def _holds_nothing(key: Key, case: Case) -> Verdict:
    held = case.figures.get(JUDGED, {}).get("held_mib")
    if held is None:
        return Verdict(key.title(), "0 MiB held", "-", NOT_MEASURED)
    return Verdict(key.title(), "0 MiB held", f"{held:g} MiB", _outcome(held <= 0))


def verdicts(results: Results, mode: str) -> Iterator[Verdict]:
    """Host memory is measured, and so judged, in the first mode only."""
    cases = results.cases()
    nothing = Case({}, results.roles)
    for benchmark, memory, sizes, shared, mps in FASTER:
        for key in (Key(mode, benchmark, memory, size) for size in sizes):
            yield _faster(key, cases.get(key, nothing), mps if mode == "mps" else shared)
    for key in (Key(mode, *rest) for rest in HOLD_NOTHING):
        yield _holds_nothing(key, cases.get(key, nothing))
    for benchmark, memory, sizes, role, margin in CLOSE:
        if memory != "host" or mode == results.modes()[0]:
            for key in (Key(mode, benchmark, memory, size) for size in sizes):
                yield _close(key, cases.get(key, nothing), role, margin)
