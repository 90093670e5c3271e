/* Modules and kernel launches. */
#include "cuda/entry.h"

#include "core/kernel.h"

#include <string.h>

static CUresult load(const struct call *call, CUmodule *module, const char *image)
{
    REQUIRE_VALID(module && image);
    bool binary = strncmp(image, "\177ELF", 4) == 0 || strncmp(image, "\x50\xed\x55\xba", 4) == 0;
    REQUIRE(binary || strstr(image, ".version"), CUDA_ERROR_INVALID_IMAGE);
    *module = emu_pointer(emu_module_load(call->context, binary ? NULL : image));
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(NEEDS_CONTEXT);
    return load(&call, module, image);
}

/* The options steer a compiler that the emulator does not have. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int numOptions,
                            CUjit_option *options, void **optionValues)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(!numOptions || (options && optionValues));
    return load(&call, module, image);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    ENTER(NEEDS_CONTEXT);
    return result_of(emu_module_unload((uintptr_t) hmod));
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    uintptr_t function;
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(hfunc && name);
    TRY(result_of(emu_module_function((uintptr_t) hmod, name, &function)));
    *hfunc = emu_pointer(function);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    ENTER_WORK(hStream);
    struct emu_grid grid = {{gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}};
    REQUIRE_VALID(sharedMemBytes <= 48 * 1024);
    REQUIRE(!extra, CUDA_ERROR_NOT_SUPPORTED);
    return result_of(emu_kernel_launch((uintptr_t) f, call.stream, grid, kernelParams));
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID((dptr || bytes) && hmod && name);
    emu_say("device code cannot run here, so modules have no variables such as %s", name);
    return CUDA_ERROR_NOT_FOUND;
}
