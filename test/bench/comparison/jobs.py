"""Starts, reads and ends the processes of a comparison: MPI jobs, and the MPS daemon."""

from __future__ import annotations

import json
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .plan import GPU_FIRST, MPI4PY, MPI4PY_BYTES, PEER, Batch, Contender

Row = dict[str, Any]

BENCH_FORMAT = 1
GRACE_SECONDS = 1
# After its last result a peer has nothing more to give, and UCX hangs there after the flood.
PEER_END_SECONDS = 3
# Starting and ending take longer with more ranks.
SECONDS_PER_RANK = 0.5
MPS_CONTROL = "nvidia-cuda-mps-control"
MPS_TIMEOUT_SECONDS = 15
MPI4PY_LINE = re.compile(r"\s*(\d+)\s+[\d.]+ \| (\S+) \S+ \S+\s+(\d+)\s*")
MPI4PY_GPU_FIRST = (
    "import cupy, runpy; cupy.cuda.runtime.free(0);"
    " runpy.run_module('mpi4py.bench', run_name='__main__', alter_sys=True)"
)


class SetupError(Exception):
    """The comparison cannot be made as it was asked for."""


@dataclass(frozen=True)
class Mode:
    """How ranks share a GPU. Its directory is private, so no other MPS daemon is ever joined."""

    name: str
    directory: str

    def environment(self) -> dict[str, str]:
        return {**os.environ, "CUDA_MPS_PIPE_DIRECTORY": self.directory,
                "CUDA_MPS_LOG_DIRECTORY": self.directory}

    def control(self, *flags: str, command: str = "") -> tuple[bool, str]:
        # The daemon inherits the output, so a pipe would never reach its end.
        with tempfile.TemporaryFile("w+") as output:
            try:
                status = subprocess.run(
                    [MPS_CONTROL, *flags], input=command, text=True, stdout=output, stderr=output,
                    env=self.environment(), timeout=MPS_TIMEOUT_SECONDS, check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                return False, f"no answer in {MPS_TIMEOUT_SECONDS} s"
            output.seek(0)
            return status == 0, output.read().strip()

    def evidence(self) -> str:
        if self.name != "mps":
            return ""
        answered, servers = self.control(command="get_server_list\n")
        if answered and servers:
            return "An MPS server ran the jobs."
        return f"WARNING: no MPS server is running, so the jobs may not have used one. {servers}"


@contextmanager
def sharing(name: str) -> Iterator[Mode]:
    # Not under TMPDIR, which may be too long for the name of a socket.
    with tempfile.TemporaryDirectory(prefix="gpuipc-compare-", dir="/tmp") as directory:
        mode = Mode(name, directory)
        if name != "mps":
            yield mode
            return
        started, text = mode.control("-d")
        if not started:
            raise SetupError(f"the MPS daemon did not start: {text}")
        try:
            yield mode
        finally:
            stopped, text = mode.control(command="quit\n")
            if not stopped:
                print(f"WARNING: the MPS daemon of {directory} did not stop: {text}")


def end_session(process: subprocess.Popen[bytes]) -> None:
    """Ranks have process groups of their own, but they stay in the session that mpirun leads."""
    if process.poll() is not None:
        return
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError):
            if os.getsid(pid) == process.pid:
                os.kill(pid, signal.SIGKILL)
    process.wait()


@dataclass
class Job:
    """One mpirun. The fields with defaults are complete once finished_runs is exhausted."""

    command: list[str]
    environment: dict[str, str]
    runs: tuple[str, ...]
    ranks: int
    timeout: float
    end_timeout: float
    finished: int = 0
    # Of the run that was last yielded.
    run_seconds: float = 0
    started: Row | None = None
    unfinished_rows: list[Row] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    failure: str | None = None
    seconds: float = 0

    def finished_runs(self) -> Iterator[tuple[str, list[Row]]]:
        began = time.monotonic()
        for record in self._records():
            if record["type"] == "start":
                self.started = record
                began = time.monotonic()
            elif record["type"] == "result":
                self.unfinished_rows.append(record)
            else:
                rows, self.unfinished_rows = self.unfinished_rows, []
                self.finished += 1
                self.run_seconds, began = time.monotonic() - began, time.monotonic()
                yield record["run"], rows
        if self.failure is None and self.finished < len(self.runs):
            self.failure = "it ended without a result"

    def excerpt(self) -> str:
        lines = [line for line in self.messages if line.strip("- ")]
        return "\n".join(f"    | {line[:160]}" for line in lines[:8])

    def _records(self) -> Iterator[Row]:
        start = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as errors, subprocess.Popen(
            self.command, env=self.environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=errors, start_new_session=True,
        ) as process:
            try:
                yield from self._read(process)
                if process.wait(self._patience()) != 0:
                    self.failure = f"exit status {process.returncode}"
            except subprocess.TimeoutExpired:
                awaited = "result" if self.finished < len(self.runs) else "end"
                self.failure = f"no {awaited} for {self._patience():g} s"
            finally:
                end_session(process)
            errors.seek(0)
            self.messages += errors.read(1 << 14).splitlines()
        self.seconds = time.monotonic() - start

    def _patience(self) -> float:
        seconds = self.timeout if self.finished < len(self.runs) else self.end_timeout
        return seconds + SECONDS_PER_RANK * max(self.ranks - 2, 0)

    def _read(self, process: subprocess.Popen[bytes]) -> Iterator[Row]:
        assert process.stdout is not None
        deadline = time.monotonic() + self._patience()
        pending = b""
        while True:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([process.stdout], [], [], left)[0]:
                raise subprocess.TimeoutExpired(self.command, self.timeout)
            data = os.read(process.stdout.fileno(), 1 << 16)
            if not data:
                return
            *lines, pending = (pending + data).split(b"\n")
            for line in lines:
                for record in self._parse(line.decode(errors="replace")):
                    yield record
                    deadline = time.monotonic() + self._patience()

    def _parse(self, line: str) -> list[Row]:
        if self.runs == (MPI4PY,) and (match := MPI4PY_LINE.fullmatch(line)):
            return [{"type": "result", "benchmark": "mpi4py (mean)", "memory": "cupy",
                     "bytes": int(match[1]), "time_us": float(match[2]) * 1e6,
                     "samples": int(match[3])},
                    {"type": "done", "run": MPI4PY}]
        with suppress(ValueError):
            record = json.loads(line)
            if isinstance(record, dict) and record.get("version") == BENCH_FORMAT:
                return [record]
        # UCX writes its warnings to standard output.
        if len(self.messages) < 100:
            self.messages.append(line)
        return []


@dataclass(frozen=True)
class Launcher:
    mpirun: Path
    prefix: Path | None
    plugin: Path | None
    bench: Path
    python: Path | None
    flags: str
    seconds: float
    timeout: float

    def check_runs(self, runs: tuple[str, ...]) -> None:
        """Lets gpuipc-bench judge its own arguments."""
        verdict = subprocess.run(
            [str(self.bench), "--dry-run", *runs], env=self._environment(dict(os.environ)),
            capture_output=True, text=True, check=False,
        )
        if verdict.returncode != 0:
            raise SetupError(f"these cases cannot be run: {verdict.stderr.strip()}")

    def job(self, mode: Mode, contender: Contender, batch: Batch) -> Job:
        command = [str(self.mpirun), "-n", str(batch.ranks), "--oversubscribe",
                   *contender.all_flags(), *shlex.split(self.flags)]
        if batch.is_mpi4py:
            size = str(MPI4PY_BYTES)
            first = GPU_FIRST in contender.bench_flags
            start = ["-c", MPI4PY_GPU_FIRST] if first else ["-m", "mpi4py.bench"]
            command += [str(self.python), *start, "pingpong", "-a", "cupy", "-m", size, "-n", size,
                        "--skip-huge", "10", "--loop-huge", "100"]
        else:
            command += [str(self.bench), "--json", "--count-ipc", "--seconds", str(self.seconds),
                        *contender.bench_flags, *batch.runs]
        environment = self._environment(mode.environment())
        if batch.is_crowd:
            # Left alone, Open MPI would bind and yield in different ways as the crowd grows.
            environment.setdefault("PRTE_MCA_hwloc_default_binding_policy", "none")
            environment.setdefault("OMPI_MCA_mpi_yield_when_idle", "0")
        end_timeout = PEER_END_SECONDS if contender.role == PEER else self.timeout
        return Job(command, environment, batch.runs, batch.ranks, self.timeout, end_timeout)

    def tool_environment(self) -> dict[str, str]:
        """For a tool that looks for Open MPI on PATH."""
        path = f"{self.mpirun.parent}:{os.environ.get('PATH', '')}"
        return self._environment({**os.environ, "PATH": path})

    def _environment(self, environment: dict[str, str]) -> dict[str, str]:
        def prepend(name: str, directory: Path) -> None:
            environment[name] = ":".join(filter(None, [str(directory), environment.get(name)]))

        environment.update(OMPI_MCA_opal_cuda_support="1", OMPI_ALLOW_RUN_AS_ROOT="1",
                           OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", PYTHONIOENCODING="utf-8")
        if os.access("/dev/shm", os.W_OK):
            environment["TMPDIR"] = "/dev/shm"
        if self.prefix:
            prepend("LD_LIBRARY_PATH", self.prefix.absolute() / "lib")
        if self.plugin:
            # mpirun would hand the short name, without opal_, to PMIx too.
            environment["OMPI_MCA_opal_mca_base_component_path"] = (
                f"{self.plugin.absolute()}:SYSTEM_DEFAULT"
            )
        return environment
