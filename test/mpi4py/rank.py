"""One rank of a job of mpi4py's tests. Its argument is the JSON file that jobs.py wrote.

Rank 0 keeps a journal: first the names of the job's tests, then a line for each test that all ranks
came through. Ranks are out of step after a failure, so the first one ends the job.
"""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import re
import sys
import traceback
import unittest
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "mpi" / "python"))

from support import MPI, Counters, require  # noqa: E402

DEVICE_PATHS = ("eager", "direct", "staged", "host_staged")


class EndAtFailure(unittest.TestResult):
    def addError(self, test: Any, err: Any) -> None:
        print(f"FAILED on rank {MPI.COMM_WORLD.rank}: {test}", file=sys.stderr)
        traceback.print_exception(*err)
        os._exit(1)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.addError(subtest, err)


def synchronizing(comm: Any) -> Any:
    class Synchronizing(type(comm)):  # type: ignore[misc]
        def Ineighbor_alltoallw(self, *arguments: Any) -> Any:
            sys.modules["cupy"].cuda.get_current_stream().synchronize()
            return super().Ineighbor_alltoallw(*arguments)

    return Synchronizing(comm)


class CuPyOnly:
    """Leaves the suite no other kind of array to loop over, and counts those that it gives MPI."""

    def __init__(self) -> None:
        require("cupy")
        arrays = importlib.import_module("arrayimpl")
        arrays.ArrayBackends[:] = [arrays.GPUArrayCuPy]
        as_raw = arrays.GPUArrayCuPy.as_raw
        self.count = 0

        def counting(array: Any) -> Any:
            self.count += 1
            return as_raw(array)

        # The suite fills unsigned arrays with -1, which only its NumPy arrays cast. A copy also
        # saves compiling a kernel for each type.
        def upload(array: Any, *arguments: Any, **named: Any) -> None:
            array.array = arrays.cupy.asarray(arrays.ArrayNumPy(*arguments, **named).array)

        arrays.GPUArrayCuPy.as_raw = counting
        arrays.GPUArrayCuPy.__init__ = upload

        # In any Open MPI, these pass over device arrays in reductions and on MPI_BOTTOM.
        for name in ("test_cco_buf", "test_cco_nb_buf", "test_cco_vec", "test_cco_ngh_buf"):
            module: Any = importlib.import_module(name)
            module.unittest = SimpleNamespace(**vars(module.unittest))
            module.unittest.is_mpi_gpu = lambda *_: False

        # One test there refills its array on the device, and sends it with no synchronisation.
        create_comms = module.create_topo_comms
        module.create_topo_comms = lambda comm: map(synchronizing, create_comms(comm))


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from flatten(item)
        else:
            yield item


def chosen_tests(order: dict[str, Any]) -> list[unittest.TestCase]:
    tests: list[unittest.TestCase] = []
    for name in order["modules"]:
        module = importlib.import_module(name)
        tests += flatten(unittest.defaultTestLoader.loadTestsFromModule(module))
    if order["only"] is not None:
        return [test for test in tests if test.id() in order["only"]]
    return [test for test in tests if re.search(order["match"], test.id())]


def note(path: str, entry: object) -> None:
    if MPI.COMM_WORLD.rank == 0:
        with open(path, "a") as journal:
            print(json.dumps(entry), file=journal)


def traffic(counters: Counters | None, cupy: CuPyOnly | None) -> dict[str, int]:
    """Collective. A counter starts at its first reading."""
    sums = {"arrays": cupy.count if cupy else 0}
    if counters:
        sums["host"] = counters.total("host_messages")
        sums["device"] = sum(counters.total(f"{path}_messages") for path in DEVICE_PATHS)
        sums["device"] += counters.total("coll_device_calls")
    return sums


def main() -> None:
    order = json.loads(Path(sys.argv[1]).read_text())
    # The suite uses every array library that it can import.
    for library in ["numba"] if order["cupy"] else ["numba", "cupy"]:
        sys.modules[library] = None  # type: ignore[assignment]
    cupy = CuPyOnly() if order["cupy"] else None
    counters = Counters() if order["btl"] == "gpuipc" else None
    before = traffic(counters, cupy)
    tests = chosen_tests(order)
    note(order["journal"], [test.id() for test in tests])

    for test in tests:
        faulthandler.dump_traceback_later(order["seconds"], exit=True)
        result = EndAtFailure()
        unittest.TestSuite([test]).run(result)
        # A skipped subtest leaves the rest of its test standing.
        reasons = [reason for what, reason in result.skipped if not hasattr(what, "params")]
        skipped = MPI.COMM_WORLD.allreduce(bool(reasons), MPI.LAND)
        now = traffic(counters, cupy)
        grown = {name: now[name] - before[name] for name in now}
        verdict = "skipped" if skipped else "passed"
        note(order["journal"], {"verdict": verdict, "log": "".join(reasons), **grown})
        before = now

    faulthandler.dump_traceback_later(order["seconds"], exit=True)
    if counters:
        counters.close()
    MPI.Finalize()


# The workers that mpi4py.futures spawns import this file.
if __name__ == "__main__":
    main()
