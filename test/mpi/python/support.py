"""What the Python tests share: skipping, patterns, gpuipc's counters and the libraries' arrays."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from typing import Any, NoReturn

MIB = 1 << 20


def skip(reason: str) -> NoReturn:
    print(f"SKIP: {reason}", flush=True)
    sys.exit(77)


def require(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            skip(f"{sys.executable} has no {module}")


require("mpi4py", "numpy")

# As in most programs, this starts MPI before anything has touched the GPU.
import numpy  # noqa: E402
from mpi4py import MPI  # noqa: E402

WORLD = MPI.COMM_WORLD


def check(holds: bool, what: str) -> None:
    if not holds:
        print(f"FAILED on rank {WORLD.rank}: {what}", file=sys.stderr, flush=True)
        WORLD.Abort(1)


def pattern(size: int, seed: int) -> Any:
    """Bytes that repeat with a prime period, so that displaced data does not match."""
    period = numpy.random.default_rng(seed).integers(0, 256, 262147, dtype=numpy.uint8)
    return numpy.tile(period, size // period.size + 1)[:size]


def check_data(seen: Any, seed: int, what: str) -> None:
    wrong = numpy.flatnonzero(seen != pattern(seen.size, seed))
    check(wrong.size == 0, f"{what}: {wrong.size} of {seen.size} bytes are wrong, from {wrong[:1]}")


class Counters:
    """gpuipc's MPI_T variables. mpi4py has no binding for MPI_T."""

    def __init__(self) -> None:
        self._mpi = ctypes.CDLL("libmpi.so.40")
        self._session = ctypes.c_void_p()
        self._handles: dict[str, ctypes.c_void_p] = {}
        self._call("MPI_T_init_thread", MPI.Query_thread(), ctypes.byref(ctypes.c_int()))
        self._call("MPI_T_pvar_session_create", ctypes.byref(self._session))

    def _call(self, function: str, *arguments: object) -> None:
        result = getattr(self._mpi, function)(*arguments)
        check(result == 0, f"{function} returned {result}")

    def _open(self, name: str) -> ctypes.c_void_p:
        index = ctypes.c_int()
        full_name = f"btl_gpuipc_{name}".encode()
        found = any(
            self._mpi.MPI_T_pvar_get_index(full_name, variable_class, ctypes.byref(index)) == 0
            for variable_class in range(10)
        )
        check(found, f"there is no counter {name}")
        handle = ctypes.c_void_p()
        count = ctypes.c_int()
        self._call(
            "MPI_T_pvar_handle_alloc",
            self._session,
            index,
            None,
            ctypes.byref(handle),
            ctypes.byref(count),
        )
        return handle

    def total(self, name: str) -> int:
        """Collective: the sum over the ranks."""
        if name not in self._handles:
            self._handles[name] = self._open(name)
        value = ctypes.c_ulonglong()
        self._call("MPI_T_pvar_read", self._session, self._handles[name], ctypes.byref(value))
        return int(WORLD.allreduce(value.value))

    def close(self) -> None:
        """An open session keeps MPI_Finalize from closing Open MPI's components."""
        self._call("MPI_T_pvar_session_free", ctypes.byref(self._session))
        self._call("MPI_T_finalize")


class CuPy:
    """Uses copies only, so that nothing has to be compiled."""

    def __init__(self, asynchronous: bool = False) -> None:
        require("cupy")
        import cupy

        self._cupy = cupy
        self._pool = cupy.cuda.MemoryAsyncPool() if asynchronous else cupy.cuda.MemoryPool()
        cupy.cuda.set_allocator(self._pool.malloc)

    def to_device(self, data: Any) -> Any:
        array = self.empty(data.size)
        array.set(data)
        self._cupy.cuda.get_current_stream().synchronize()
        return array

    def empty(self, size: int) -> Any:
        array = self._cupy.empty(size, dtype=numpy.uint8)
        self._cupy.cuda.get_current_stream().synchronize()
        return array

    def to_host(self, array: Any) -> Any:
        return array.get()

    def empty_cache(self) -> None:
        self._pool.free_all_blocks()

    def free_memory(self) -> int:
        return int(self._cupy.cuda.runtime.memGetInfo()[0])


class Torch:
    def __init__(self, expandable: bool = False) -> None:
        require("torch")
        os.environ.pop("PYTORCH_ALLOC_CONF", None)
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = f"expandable_segments:{expandable}"
        import torch

        if not torch.cuda.is_available():
            skip("this PyTorch cannot use the GPU")
        self.torch = torch

    def to_device(self, data: Any) -> Any:
        tensor = self.torch.from_numpy(data).cuda()
        self.torch.cuda.synchronize()
        return tensor

    def empty(self, size: int) -> Any:
        return self.torch.empty(size, dtype=self.torch.uint8, device="cuda")

    def to_host(self, tensor: Any) -> Any:
        return tensor.cpu().numpy()

    def empty_cache(self) -> None:
        self.torch.cuda.empty_cache()

    def free_memory(self) -> int:
        return int(self.torch.cuda.mem_get_info()[0])
