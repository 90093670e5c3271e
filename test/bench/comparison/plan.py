"""The contenders and the cases, and which cases can share a job. All of it is constant."""

from __future__ import annotations

import re
from dataclasses import dataclass

MPI4PY = "mpi4py"
MPI4PY_BYTES = 128 << 20
STARTUP = "startup"
# A result of the halo case that involves no transport.
HALO_KERNEL = "halo-kernel"
CROWDS = (2, 16, 64)

# A run is one argument of gpuipc-bench. Here it may end in @RANKS.
CASES = {
    "pingpong": ["pingpong:device"],
    "allocators": ["pingpong:pool:128M", "pingpong:vmm:128M", "pingpong:managed:128M"],
    "free": ["free-loop:device", "free-reuse:device"],
    "window": ["window:device"],
    "host": ["pingpong:host:8,4K,64K,1M,16M"],
    "crowd": [f"crowd:host@{ranks}" for ranks in CROWDS],
    "startup": [STARTUP],
    "flood": ["flood:device"],
    "self": ["self:device"],
    "alltoall": ["alltoall:device"],
    "allreduce": ["allreduce:device"],
    "halo": ["halo:device@4"],
    "face": ["face:device"],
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


def _ob1(btls: str, **parameters: int) -> tuple[str, ...]:
    settings = {"pml": "ob1", "osc": "^ucx", "btl": btls, **parameters}
    return tuple(word for name, value in settings.items() for word in ("--mca", name, str(value)))


# Naming a BTL keeps an installed gpuipc out of UCX's jobs.
_UCX = (
    "--mca pml ucx --mca osc ucx --mca btl self --mca opal_common_ucx_tls any"
    " --mca opal_common_ucx_devices any -x UCX_TLS=sm,self,cuda_copy,cuda_ipc"
)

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
        Contender("gpuipc", OURS, _ob1("gpuipc"), on_host=True),
        Contender("gpuipc-first", OURS, _ob1("gpuipc"), (GPU_FIRST,),
                  only_runs=("pingpong:device",), one_round=True),
        # With more IPC copies in flight than it has events, smcuda hangs. It refuses windows.
        Contender("smcuda", PEER, _ob1("self,sm,smcuda"), (GPU_FIRST,),
                  never_runs=("flood", "put", "get", "accumulate")),
        Contender("smcuda-tuned", PEER, _SMCUDA_TUNED, (GPU_FIRST,),
                  only_runs=("pingpong", "window", "flood", "self", "halo", "face")),
        # It reduces device memory with the processor, and crashes.
        Contender("ucx", PEER, tuple(_UCX.split()), (GPU_FIRST,), never_runs=("accumulate",)),
        Contender("sm", PEER, _ob1("self,sm"), on_gpu=False, on_host=True),
        Contender("raw", FLOOR, _ob1("self,sm"), ("--raw",), only_runs=("pingpong:device",)),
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

    def rounds(self, asked: int) -> int:
        if self.is_mpi4py:
            return 1
        # A job gives a single sample of the start-up.
        return 2 * asked + 1 if self.runs == (STARTUP,) else asked

    def runs_for(self, contender: Contender) -> list[str]:
        if not (contender.on_host if self.on_host else contender.on_gpu):
            return []
        return [run for run in self.runs if not _begins(run, contender.never_runs)
                and (not contender.only_runs or _begins(run, contender.only_runs))]


def split_ranks(run: str) -> tuple[str, int]:
    """The argument for gpuipc-bench, and the number of ranks."""
    if match := re.fullmatch(r"(.*)@([1-9]\d{0,3})", run):
        return match[1], int(match[2])
    return run, 4 if run.split(":")[0] == "halo" else 2


def batches_of(runs: list[str]) -> list[Batch]:
    # free-loop reads the card's free memory, and free-reuse may leave little of it. The flood needs
    # little, and a job that fails in its last run need not be started again.
    position = {"free-loop": -1, "free-reuse": 1, "flood": 2}
    groups: dict[tuple[bool, str, int], dict[str, None]] = {}
    for run, ranks in sorted(map(split_ranks, runs),
                             key=lambda pair: position.get(pair[0].split(":")[0], 0)):
        benchmark, memory = f"{run}:".split(":")[:2]
        apart = benchmark if benchmark in (MPI4PY, STARTUP, "crowd") else ""
        groups.setdefault((memory == "host" or run == STARTUP, apart, ranks), {})[run] = None
    return [Batch(ranks, host, tuple(group)) for (host, _, ranks), group in sorted(groups.items())]
