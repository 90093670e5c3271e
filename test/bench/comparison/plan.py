"""The contenders and the cases, and which cases can share a job. All of it is constant."""

from __future__ import annotations

import re
from dataclasses import dataclass

MPI4PY = "mpi4py"
MPI4PY_BYTES = 128 << 20
STARTUP = "startup"
MATRIX = "matrix"
FIRST_MESSAGES = "first-messages"
# A result of the halo case that involves no transport.
HALO_KERNEL = "halo-kernel"
CROWDS = (2, 16, 64)
FIRST_REDUCTION = "first-reduction"
OTHER_FORMS = ("coll-iallreduce", "coll-allreduce-init")
# The benchmarks that time the slowest rank. Unless a run says otherwise, they have four ranks.
COLLECTIVES = (FIRST_REDUCTION, "coll-allreduce", "coll-reduce-scatter", "coll-allgather",
               "coll-alltoall", "coll-bcast", "kernel-allreduce", "gradient-step", "comm-dup",
               *OTHER_FORMS)
# Steps on four ranks with datatypes, and the same steps packed by hand.
PACKED_FORMS = {"cube-halo": "cube-halo-packed", "transpose": "transpose-packed"}
_STEPS = tuple(name for pair in PACKED_FORMS.items() for name in pair)
# The bytes of rows and of face.
_CONTIGUOUS = "pingpong:device:2K,128K,1M,8M"
_SMALL_HOST = "pingpong:host:8"
_SMALL_ALLREDUCE = "coll-allreduce:device:8,64K,1M"
_LARGE_ALLREDUCE = "coll-allreduce:device:16M,64M"
_HOST_COLLECTIVES = ("coll-allreduce:host:8", "coll-bcast:host:8", "comm-dup:host")

# A run is one argument of gpuipc-bench. Here it may end in @RANKS.
CASES = {
    "pingpong": ["pingpong:device"],
    "allocators": ["pingpong:pool:128M", "pingpong:vmm:128M", "pingpong:managed:128M"],
    "small-pool": ["pingpong:pool:4K,64K"],
    "free": ["free-loop:device", "free-reuse:device"],
    "window": ["window:device"],
    "host": ["pingpong:host:8,4K,64K,1M,16M"],
    FIRST_MESSAGES: [f"{FIRST_MESSAGES}:host:{size}" for size in ("4K", "64K", "1M")],
    "crowd": [f"crowd:host@{ranks}" for ranks in CROWDS],
    "startup": [STARTUP],
    "flood": ["flood:device"],
    "self": ["self:device"],
    "alltoall": ["alltoall:device"],
    "allreduce": ["allreduce:device"],
    # The large all-reduces are a run of their own, so that a slow peer need not repeat them.
    "collectives": [
        f"{FIRST_REDUCTION}:device", _SMALL_ALLREDUCE, _LARGE_ALLREDUCE, "coll-allreduce:pool:64M",
        "coll-reduce-scatter:device", "coll-allgather:device", "coll-alltoall:device",
        "coll-bcast:device", "kernel-allreduce:device", "gradient-step:device",
        *(f"{form}:device" for form in OTHER_FORMS), *_HOST_COLLECTIVES,
    ],
    "halo": ["halo:device@4"],
    "program": ["beside-program:device", "halo-step:device"],
    "face": ["face:device"],
    "datatypes": ["rows:device", "face:device", _CONTIGUOUS, _SMALL_HOST,
                  *(f"{step}:device" for step in _STEPS)],
    "one-sided": ["put:device", "get:device", "accumulate:device"],
    "one-sided-host": ["put:host", "get:host", "accumulate:host"],
    "mpi4py": [MPI4PY],
}
DEFAULT_CASES = ["pingpong", "allocators", "free", "window", "host"]

# A contender's role: gpuipc in some form, a transport to beat, or the floor that the driver sets.
OURS, PEER, FLOOR = "ours", "peer", "floor"


@dataclass(frozen=True)
class Contender:
    name: str
    role: str
    flags: tuple[str, ...]
    bench_flags: tuple[str, ...] = ()
    on_gpu: bool = True
    on_host: bool = False
    # Where it is there to answer a few questions: how its runs begin.
    only_runs: tuple[str, ...] = ()
    never_runs: tuple[str, ...] = ()
    one_round: bool = False
    only_mode: str | None = None
    # Whether gpuipc's coll and op components run, and whether UCC does.
    with_components: bool = False
    with_ucc: bool = False
    # Whether it runs collectives on GPU memory in all rounds, and not just the first and the last.
    every_round: bool = False

    def all_flags(self) -> tuple[str, ...]:
        # mpirun takes a parameter only once, so the exclusions are joined here.
        excluded = [name for name, used in (("ucc", self.with_ucc),
                                            ("gpuipc", self.with_components)) if not used]
        coll = ("--mca", "coll", "^" + ",".join(excluded)) if excluded else ()
        op = () if self.with_components else ("--mca", "op", "^gpuipc")
        return (*coll, *op, *self.flags)


def _ob1(btls: str, **parameters: int | str) -> tuple[str, ...]:
    settings: dict[str, int | str] = {"pml": "ob1", "osc": "^ucx", "btl": btls, **parameters}
    return tuple(word for name, value in settings.items() for word in ("--mca", name, str(value)))


# Naming a BTL keeps an installed gpuipc out of UCX's jobs.
_UCX = (
    "--mca pml ucx --mca osc ucx --mca btl self --mca opal_common_ucx_tls any"
    " --mca opal_common_ucx_devices any -x UCX_TLS=sm,self,cuda_copy,cuda_ipc"
)
_UCC = f"{_UCX} --mca coll_ucc_enable 1 --mca coll_ucc_priority 100"

# Open MPI's own nonblocking reductions crash on device memory. The others ask only about gpuipc.
_NOT_FOR_PEERS = (*OTHER_FORMS, FIRST_REDUCTION, "kernel-allreduce", *_STEPS)

# Each of these helps some cases and may hurt others, so smcuda runs both with them and without.
_SMCUDA_TUNED = _ob1(
    "self,sm,smcuda",
    # Small messages go through the host, and take none of the 400 events that IPC copies share.
    btl_smcuda_accelerator_eager_limit=4 << 10,
    # Memory with no IPC handle goes through the host in fragments, by default of 128 KiB.
    btl_smcuda_accelerator_max_send_size=1 << 20,
    # So that one growth of the list of such fragments does not use up the shared segment.
    btl_smcuda_free_list_inc=8,
    # A message to self does too, by default in 16 KiB.
    btl_self_max_send_size=4 << 20,
)

# smcuda uses IPC only when CUDA starts before MPI_Init, so the peers are run that way.
GPU_FIRST = "--gpu-first"

CONTENDERS = {
    contender.name: contender
    for contender in [
        Contender("gpuipc", OURS, _ob1("gpuipc"), on_host=True, with_components=True,
                  every_round=True),
        Contender("gpuipc-first", OURS, _ob1("gpuipc"), (GPU_FIRST,),
                  only_runs=("pingpong:device",), one_round=True, with_components=True),
        Contender("gpuipc-ucx", OURS, tuple(_UCX.split()), (GPU_FIRST,),
                  only_runs=(_LARGE_ALLREDUCE,), one_round=True, with_components=True),
        # Every rank works, as with one rank a GPU. That suits a card only under MPS.
        Contender("slices", OURS, _ob1("gpuipc", coll_gpuipc_algorithm="slices"),
                  only_runs=("coll-allreduce:device",), only_mode="mps", with_components=True),
        # Its datatypes go through the host, as they do wherever the coll component is absent.
        Contender("btl-only", OURS, _ob1("gpuipc"), on_host=True,
                  only_runs=("kernel-allreduce", "gradient-step", "coll-allreduce:host",
                             "coll-bcast:host", "comm-dup", "rows", "face", _CONTIGUOUS,
                             _SMALL_HOST)),
        # With more IPC copies in flight than it has events, smcuda hangs. It refuses windows.
        Contender("smcuda", PEER, _ob1("self,sm,smcuda"), (GPU_FIRST,),
                  never_runs=("flood", "put", "get", "accumulate", *_NOT_FOR_PEERS)),
        Contender("smcuda-tuned", PEER, _SMCUDA_TUNED, (GPU_FIRST,),
                  only_runs=("pingpong", "window", "flood", "self", "halo", "face", "rows")),
        # It reduces device memory with the processor, and crashes.
        Contender("ucx", PEER, tuple(_UCX.split()), (GPU_FIRST,),
                  never_runs=("accumulate", *_NOT_FOR_PEERS)),
        Contender("ucc", PEER, tuple(_UCC.split()), (GPU_FIRST,), only_runs=COLLECTIVES,
                  never_runs=(FIRST_REDUCTION, "coll-allreduce-init"), with_ucc=True),
        # On some machines UCC's tl/cuda takes the all-reduce, and hands it to a slow algorithm.
        Contender("ucc-ucp", PEER, (*_UCC.split(), "-x", "UCC_CL_BASIC_TLS=ucp"), (GPU_FIRST,),
                  only_runs=COLLECTIVES, never_runs=(FIRST_REDUCTION, "coll-allreduce-init"),
                  with_ucc=True),
        Contender("sm", PEER, _ob1("self,sm"), on_gpu=False, on_host=True,
                  never_runs=COLLECTIVES),
        Contender("raw", FLOOR, _ob1("self,sm"), ("--raw",),
                  only_runs=("pingpong:device", MATRIX)),
    ]
}


def _begins(run: str, starts: tuple[str, ...]) -> bool:
    return any(f"{run}:".startswith(f"{start}:") for start in starts)


@dataclass(frozen=True)
class Batch:
    """Runs that share a job, since starting one takes longer than most of them."""

    ranks: int
    on_host: bool
    runs: tuple[str, ...]

    @property
    def is_mpi4py(self) -> bool:
        return self.runs == (MPI4PY,)

    @property
    def is_crowd(self) -> bool:
        return self.runs[0].split(":")[0] == "crowd"

    @property
    def is_collective(self) -> bool:
        return _begins(self.runs[0], COLLECTIVES)

    def rounds(self, asked: int) -> int:
        if self.is_mpi4py:
            return 1
        # A job gives a single sample of the start-up.
        return 2 * asked + 1 if self.runs == (STARTUP,) else asked

    def takes(self, contender: Contender, mode: str, number: int, asked: int) -> bool:
        """Whether the contender runs in the round with this number."""
        if not self.runs_for(contender) or contender.only_mode not in (None, mode):
            return False
        if contender.one_round:
            return number == 1
        # Starting four ranks on a GPU takes longer than their collectives do.
        sparing = self.is_collective and not self.on_host and not contender.every_round
        return not sparing or number in (1, asked)

    def runs_for(self, contender: Contender) -> list[str]:
        if not (contender.on_host if self.on_host else contender.on_gpu):
            return []
        # The matrix owes nothing to a transport.
        never = contender.never_runs + (() if contender.role == FLOOR else (MATRIX,))
        return [run for run in self.runs if not _begins(run, never)
                and (not contender.only_runs or _begins(run, contender.only_runs))]


def split_ranks(run: str) -> tuple[str, int]:
    """The argument for gpuipc-bench, and the number of ranks."""
    if match := re.fullmatch(r"(.*)@([1-9]\d{0,3})", run):
        return match[1], int(match[2])
    return run, 4 if _begins(run, ("halo", "halo-step", *_STEPS, *COLLECTIVES)) else 2


def batches_of(runs: list[str]) -> list[Batch]:
    # free-loop reads the card's free memory, and free-reuse may leave little of it. The flood needs
    # little, and a job that fails in its last run need not be started again.
    position = {FIRST_REDUCTION: -1, "free-loop": -1, "free-reuse": 1, "flood": 2}
    groups: dict[tuple[bool, str, int], dict[str, None]] = {}
    for run, ranks in sorted(map(split_ranks, runs),
                             key=lambda pair: position.get(pair[0].split(":")[0], 0)):
        benchmark, memory = f"{run}:".split(":")[:2]
        apart = benchmark if benchmark in (MPI4PY, STARTUP, "crowd") else ""
        if benchmark in COLLECTIVES:
            apart = "collectives"
        elif benchmark == FIRST_MESSAGES:
            apart = run
        on_host = memory == "host" or run in (STARTUP, "comm-dup", FIRST_MESSAGES)
        groups.setdefault((on_host, apart, ranks), {})[run] = None
    return [Batch(ranks, host, tuple(group)) for (host, _, ranks), group in sorted(groups.items())]
