"""Gives each of mpi4py's tests an outcome, in as many jobs as its crashes and hangs take."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent

# Stands for what comes after the last test.
FINALIZE = "MPI_Finalize"


class CannotStart(Exception):
    pass


@dataclass(frozen=True)
class Order:
    """What rank.py is to run: the tests of `modules` that are in `only`, or else that match."""

    tests: str
    modules: list[str]
    match: str
    ranks: int
    cupy: bool
    seconds: float
    btl: str = "gpuipc"
    only: list[str] | None = None


@dataclass(frozen=True)
class Outcome:
    verdict: str
    # The messages that gpuipc counted during the test, and the CuPy arrays that rank 0 gave MPI.
    host: int = 0
    device: int = 0
    arrays: int = 0
    # Why it was skipped, or the output of the job that it ended.
    log: str = ""


def wait_while_it_moves(job: subprocess.Popen[bytes], journal: Path, seconds: float) -> int:
    """Ranks end their own hangs. This is for an mpirun that outlives them."""
    while time.time() < journal.stat().st_mtime + seconds + 10:
        try:
            return job.wait(1)
        except subprocess.TimeoutExpired:
            pass
    job.terminate()
    try:
        job.wait(5)
    except subprocess.TimeoutExpired:
        job.kill()
    return job.wait() or 1


def run_job(order: Order) -> tuple[int, list[Any], str]:
    """The exit status, the entries of the journal, and the output."""
    with tempfile.TemporaryDirectory() as scratch:
        order_file, journal, log = (Path(scratch, name) for name in ("order", "journal", "log"))
        order_file.write_text(json.dumps({**asdict(order), "journal": str(journal)}))
        journal.touch()
        launch = [f"{os.environ['CASE_SOURCE']}/launch", f"mca.btl={order.btl}"]
        # In the environment, so that spawned processes find the tests too.
        path = [order.tests, *filter(None, [os.environ.get("PYTHONPATH")])]
        launch.append(f"PYTHONPATH={os.pathsep.join(path)}")
        if order.btl != "gpuipc":
            launch += ["mca.coll=^gpuipc,ucc", "mca.op=^gpuipc"]
        # With a GPU's component, sm cannot make a window at the address 0. The suite takes that
        # for an MPI without windows and skips their tests, which would excuse gpuipc from them.
        if order.btl != "gpuipc" and not order.cupy:
            launch.append("mca.accelerator=null")
        with log.open("wb") as output:
            job = subprocess.Popen(
                [*launch, sys.executable, HERE / "rank.py", order_file],
                env={**os.environ, "CASE_RANKS": str(order.ranks), "CASE_SCRATCH": scratch},
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        status = wait_while_it_moves(job, journal, order.seconds)
        entries = [json.loads(line) for line in journal.read_text().splitlines()]
        return status, entries, log.read_text(errors="replace")


def run_tests(order: Order) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    while True:
        status, entries, log = run_job(order)
        if not entries:
            raise CannotStart(f"{order.ranks} ranks over {order.btl} reached no test:\n{log}")
        names, ended = entries[0], entries[1:]
        outcomes.update((name, Outcome(**entry)) for name, entry in zip(names, ended))
        left = names[len(ended) :]
        if not left:
            outcomes[FINALIZE] = Outcome("failed" if status else "passed", log=log)
            return outcomes
        outcomes[left[0]] = Outcome("failed", log=log)
        order = replace(order, only=left[1:])
