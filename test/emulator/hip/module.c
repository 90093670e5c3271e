/* Modules, kernel launches, and a run-time compiler whose code is the source itself. */
#include "hip/entry.h"

#include "core/kernel.h"

#include <stdlib.h>
#include <string.h>

/* Without hiprtc.h, whose prototypes differ between releases. 0 is success. */
EMU_EXPORT int hiprtcCreateProgram(char **program, const char *source, const char *name,
                                   int header_count, const void *headers, const void *names);
EMU_EXPORT int hiprtcCompileProgram(const char *program, int option_count, const void *options);
EMU_EXPORT int hiprtcGetCodeSize(const char *program, size_t *size);
EMU_EXPORT int hiprtcGetCode(const char *program, char *code);
EMU_EXPORT int hiprtcDestroyProgram(char **program);

int hiprtcCreateProgram(char **program, const char *source, const char *name, int header_count,
                        const void *headers, const void *names)
{
    (void) name;
    *program = header_count || headers || names ? NULL : strdup(source);
    return *program == NULL;
}

int hiprtcCompileProgram(const char *program, int option_count, const void *options)
{
    return !strstr(program, "__global__") || (option_count && !options);
}

int hiprtcGetCodeSize(const char *program, size_t *size)
{
    *size = strlen(program) + 1;
    return 0;
}

int hiprtcGetCode(const char *program, char *code)
{
    memcpy(code, program, strlen(program) + 1);
    return 0;
}

int hiprtcDestroyProgram(char **program)
{
    free(*program);
    *program = NULL;
    return 0;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image)
{
    ENTER(NEEDS_DEVICE);
    REQUIRE_VALID(module && image);
    bool binary = strncmp(image, "__CLANG_OFFLOAD_BUNDLE__", 24) == 0;
    REQUIRE(binary || strstr(image, "__global__"), hipErrorInvalidImage);
    *module = emu_pointer(emu_module_load(call.context, binary ? NULL : image));
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module)
{
    ENTER(NEEDS_RUNTIME);
    return result_of(emu_module_unload((uintptr_t) module));
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname)
{
    uintptr_t found;
    ENTER(NEEDS_RUNTIME);
    REQUIRE_VALID(function && kname);
    TRY(result_of(emu_module_function((uintptr_t) module, kname, &found)));
    *function = emu_pointer(found);
    return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned int gridDimX, unsigned int gridDimY,
                                 unsigned int gridDimZ, unsigned int blockDimX,
                                 unsigned int blockDimY, unsigned int blockDimZ,
                                 unsigned int sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra)
{
    ENTER_WORK(stream);
    struct emu_grid grid = {{gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}};
    REQUIRE_VALID(sharedMemBytes <= 64 * 1024);
    REQUIRE(!extra, hipErrorNotSupported);
    return result_of(emu_kernel_launch((uintptr_t) f, call.stream, grid, kernelParams));
}
