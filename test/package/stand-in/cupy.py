"""What mpi4py's benchmark needs of CuPy, which itself cannot run on the emulator."""

import ctypes

_driver = ctypes.CDLL("libcuda.so.1")


def _call(function, *arguments):
    result = getattr(_driver, function)(*arguments)
    assert result == 0, f"{function} failed with {result}"


class empty:
    def __init__(self, size, typecode):
        assert typecode == "B"
        context, self.address = ctypes.c_void_p(), ctypes.c_uint64()
        _call("cuInit", 0)
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        _call("cuCtxSetCurrent", context)
        _call("cuMemAlloc_v2", ctypes.byref(self.address), ctypes.c_size_t(size))
        self.__cuda_array_interface__ = {
            "version": 3, "shape": (size,), "typestr": "|u1", "data": (self.address.value, False)}
