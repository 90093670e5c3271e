"""gpuipc's targets for speed, and the verdict on each. A user's variants are not judged."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .plan import CROWDS, FIRST_MESSAGES, FIRST_REDUCTION, FLOOR, OTHER_FORMS, PACKED_FORMS, PEER
from .results import Case, Key, Results

JUDGED, BTL_ONLY, SLICES, UNDER_UCX = "gpuipc", "btl-only", "slices", "gpuipc-ucx"
# The share of the speed that a target of 1 gives up to noise.
NOISE = 0.05
K, M = 1 << 10, 1 << 20

MET, MISSED, NO_RIVAL, NOT_MEASURED = "met", "MISSED", "nothing to compare with", "not measured"

Faster = tuple[str, str, tuple[int, ...], float, float]

ALLREDUCE_SIZES = (8, 64 * K, M, 16 * M, 64 * M)
LARGE_ALLREDUCE: Faster = ("coll-allreduce", "device", (16 * M, 64 * M), 10, 2)

# Benchmark, memory, sizes, and times as fast as the faster peer: shared, and under MPS.
FASTER: list[Faster] = [
    ("pingpong", "device", (8, 4 * K, 64 * K), 5, 2),
    ("pingpong", "device", (M,), 2, 1),
    ("pingpong", "device", (16 * M, 128 * M), 1, 1),
    ("window", "device", (8, 512), 2, 2),
    ("window", "device", (4 * K,), 1, 1),
    ("window", "device", (64 * K, M), 3, 3),
    ("window-two-way", "device", (8, 4 * K), 1, 1),
    ("window-two-way", "device", (64 * K, M), 3, 3),
    ("flood", "device", (512,), 10, 1),
    ("self", "device", (256 * M,), 1, 1),
    ("halo", "device", (512 * K,), 1.5, 1.2),
    ("allreduce", "device", (8, 64 * M), 1, 1),
    ("pingpong", "pool", (4 * K, 64 * K), 1, 1.2),
    ("pingpong", "pool", (128 * M,), 4, 10),
    ("pingpong", "vmm", (128 * M,), 1, 2),
    ("pingpong", "managed", (128 * M,), 2, 2),
    ("free-loop", "device", (80 * M,), 1, 1),
    ("face", "device", (128 * K,), 50, 50),
    ("coll-allreduce", "device", (8,), 20, 2),
    ("coll-allreduce", "device", (64 * K, M), 20, 3),
    LARGE_ALLREDUCE,
    ("coll-allreduce", "pool", (64 * M,), 3, 10),
    ("coll-reduce-scatter", "device", (64 * M,), 100, 8),
    ("coll-allgather", "device", (128, 64 * K, M), 15, 1.5),
    ("coll-allgather", "device", (64 * M,), 4, 1),
    ("coll-alltoall", "device", (128, 64 * K, M), 15, 1.5),
    ("coll-alltoall", "device", (64 * M,), 4, 1),
    ("coll-bcast", "device", (8, 64 * K, M), 1, 1),
    ("coll-bcast", "device", (64 * M,), 4, 1),
]

# Benchmark, memory, sizes, the rival's role, and how much longer than the rival gpuipc may take.
CLOSE = [
    ("pingpong", "device", (128 * M,), FLOOR, 0.05),
    ("pingpong", "host", (8, 4 * K, 64 * K, M, 16 * M), PEER, 0.10),
    (FIRST_MESSAGES, "host", (4 * K, 64 * K, M), PEER, 0.10),
    *((f"crowd-{ranks}", "host", (8,), PEER, 0.10) for ranks in CROWDS),
    ("put", "device", (16 * M,), PEER, 0.20),
    ("put", "host", (8, 64 * K, 16 * M), PEER, 0.10),
    ("get", "host", (8, 64 * K, 16 * M), PEER, 0.10),
    ("accumulate", "host", (8, 64 * K), PEER, 0.10),
    ("startup", "host", (0,), PEER, 0.10),
]

# Benchmark, memory and sizes at which the coll and op components may cost no more than the noise.
HARMLESS = [
    ("kernel-allreduce", "device", ALLREDUCE_SIZES),
    ("gradient-step", "device", (16 * M,)),
    ("coll-allreduce", "host", (8,)),
    ("coll-bcast", "host", (8,)),
    ("comm-dup", "host", (0,)),
]

# How much longer than the blocking all-reduce its other forms may take.
FORM_MARGIN = 0.25
FIRST_REDUCTION_US = 200_000
# Four ranks on an H200 under MPS sum a quarter each in these us, with a plain kernel and no MPI.
PLAIN_SLICES_US = dict(zip(ALLREDUCE_SIZES, (20, 20, 21, 51, 149)))
SLICES_MARGIN = 0.25

# Benchmark, sizes, modes, and at most how many times as long as the same bytes take contiguous.
STRIDED: list[tuple[str, tuple[int, ...], tuple[str, ...], float]] = [
    ("rows", (2 * K,), ("mps",), 2),
    ("rows", (M,), ("mps",), 3),
    ("rows", (8 * M,), ("shared", "mps"), 3),
    ("face", (128 * K,), ("mps",), 3),
]
# Benchmark, size, and times as fast as through the host, where ranks take turns.
STRIDED_SHARED = [("rows", 2 * K, 1), ("face", 128 * K, 3)]
# Under MPS, how much longer a step may take with datatypes than packed by hand.
STEP_SIZES = {"cube-halo": (128 * K, 512 * K), "transpose": (64 * M,)}
PACKED_MARGIN = 0.10
# Memory and sizes of a contiguous ping-pong, and what it may pay for the handling of datatypes.
CONTIGUOUS = [("device", (2 * K, 128 * K, M, 8 * M)), ("host", (8,))]
CONTIGUOUS_MARGIN = 0.03

HOLD_NOTHING = [("free-loop", "device", 80 * M), ("free-loop-growing", "device", 80 * M)]


@dataclass(frozen=True)
class Verdict:
    case: str
    target: str
    found: str
    outcome: str


def _outcome(met: bool) -> str:
    return MET if met else MISSED


def _title(key: Key, name: str) -> str:
    return key.title() if name == JUDGED else f"{key.title()}, {name}"


def _unjudged(key: Key, case: Case, target: str, name: str = JUDGED) -> Verdict:
    return Verdict(_title(key, name), target, "-", NO_RIVAL if case.time(name) else NOT_MEASURED)


def _faster(key: Key, case: Case, times: float, name: str = JUDGED, rival: str = "") -> Verdict:
    """Unless a rival is named, it is the faster peer."""
    target = f"{times:g}x as fast as {rival}" if rival else f"{times:g}x as fast"
    other = rival or case.best(PEER)
    time, other_time = case.time(name), case.time(other)
    if not time or not other_time:
        return _unjudged(key, case, target, name)
    speed = other_time / time
    return Verdict(_title(key, name), target, f"{speed:.2f}x {other}",
                   _outcome(speed >= (1 - NOISE if times == 1 else times)))


def _within(key: Key, case: Case, margin: float, rival: str, rival_time: float | None) -> Verdict:
    target = f"time within {margin:.0%} of {rival}"
    time = case.time(JUDGED)
    if not time or not rival_time:
        return _unjudged(key, case, target)
    return Verdict(key.title(), target, f"{time / rival_time - 1:+.1%}",
                   _outcome(time <= rival_time * (1 + margin)))


def _multiple(key: Key, case: Case, times: float, contiguous_time: float | None) -> Verdict:
    target = f"at most {times:g} times contiguous"
    time = case.time(JUDGED)
    if not time or not contiguous_time:
        return _unjudged(key, case, target)
    return Verdict(key.title(), target, f"{time / contiguous_time:.2f} times",
                   _outcome(time <= contiguous_time * times))


def _close(key: Key, case: Case, role: str, margin: float) -> Verdict:
    rival = "raw" if role == FLOOR else "sm" if key.memory == "host" else "ucx"
    return _within(key, case, margin, rival, case.time(case.best(role)))


def _at_most(key: Key, case: Case, limit: float, name: str = JUDGED, where: str = "") -> Verdict:
    target = f"at most {limit:g} us{where}"
    time = case.time(name)
    if time is None:
        return _unjudged(key, case, target, name)
    return Verdict(_title(key, name), target, f"{time:.1f} us", _outcome(time <= limit))


def _holds_nothing(key: Key, case: Case) -> Verdict:
    held = case.figures.get(JUDGED, {}).get("held_mib")
    if held is None:
        return Verdict(key.title(), "0 MiB held", "-", NOT_MEASURED)
    return Verdict(key.title(), "0 MiB held", f"{held:g} MiB", _outcome(held <= 0))


def _collective_verdicts(results: Results, mode: str) -> Iterator[Verdict]:
    cases = results.cases()
    nothing = Case({}, results.roles)
    benchmark, memory, sizes, shared, mps = LARGE_ALLREDUCE
    for key in (Key(mode, benchmark, memory, size) for size in sizes):
        yield _faster(key, cases.get(key, nothing), mps if mode == "mps" else shared, UNDER_UCX)
    for size in ALLREDUCE_SIZES:
        key = Key(mode, "coll-allreduce", "device", size)
        blocking = cases.get(key, nothing)
        for form in (key._replace(benchmark=name) for name in OTHER_FORMS):
            yield _within(form, cases.get(form, nothing), FORM_MARGIN, "blocking",
                          blocking.time(JUDGED))
        if mode == "mps":
            yield _at_most(key, blocking, PLAIN_SLICES_US[size] * (1 + SLICES_MARGIN), SLICES,
                           " on an H200")
    key = Key(mode, FIRST_REDUCTION, "device", M)
    yield _at_most(key, cases.get(key, nothing), FIRST_REDUCTION_US)
    for benchmark, memory, sizes in HARMLESS:
        if memory != "host" or mode == results.modes()[0]:
            for key in (Key(mode, benchmark, memory, size) for size in sizes):
                case = cases.get(key, nothing)
                yield _within(key, case, NOISE, BTL_ONLY, case.time(BTL_ONLY))


def _datatype_verdicts(results: Results, mode: str) -> Iterator[Verdict]:
    cases = results.cases()
    nothing = Case({}, results.roles)

    def own_time(key: Key, benchmark: str) -> float | None:
        return cases.get(key._replace(benchmark=benchmark), nothing).time(JUDGED)

    for benchmark, sizes, modes, times in STRIDED:
        for key in (Key(mode, benchmark, "device", size) for size in sizes if mode in modes):
            yield _multiple(key, cases.get(key, nothing), times, own_time(key, "pingpong"))
    if mode == "mps":
        for benchmark, packed in PACKED_FORMS.items():
            for key in (Key(mode, benchmark, "device", size) for size in STEP_SIZES[benchmark]):
                yield _within(key, cases.get(key, nothing), PACKED_MARGIN, "packed",
                              own_time(key, packed))
    else:
        for benchmark, size, times in STRIDED_SHARED:
            key = Key(mode, benchmark, "device", size)
            yield _faster(key, cases.get(key, nothing), times, rival=BTL_ONLY)
    # Other cases have some of these ping-pongs too, but without btl-only.
    for memory, sizes in CONTIGUOUS:
        for key in (Key(mode, "pingpong", memory, size) for size in sizes):
            if alone := cases.get(key, nothing).time(BTL_ONLY):
                yield _within(key, cases[key], CONTIGUOUS_MARGIN, BTL_ONLY, alone)


def verdicts(results: Results, mode: str) -> Iterator[Verdict]:
    """Host memory is measured, and so judged, in the first mode only. Targets are for one card."""
    if results.gpus:
        return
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
    yield from _collective_verdicts(results, mode)
    yield from _datatype_verdicts(results, mode)
