/* The HIP back end of gpu.h: kernels and graph capture. */
#include "hip_runtime.h"

#include <dlfcn.h>
#include <hip/hiprtc.h>
#include <stdio.h>
#include <stdlib.h>

#define RTC_DO(library, name, ...)                                                                 \
    check_compiler(((__typeof__(&(name))) dlsym(library, #name))(__VA_ARGS__), #name)

/* As spin_kernel.h describes it. The clock ticks every 10 ns. */
static const char spin_source[] =
    "extern \"C\" __global__ void gpuipc_test_spin(volatile unsigned *flag, long long max_ns)\n"
    "{\n"
    "    long long start = wall_clock64();\n"
    "    while (!(flag && *flag) && (wall_clock64() - start) * 10 < max_ns) {\n"
    "    }\n"
    "}\n";

/* As box_kernel.h describes it. */
static const char box_source[] =
    "struct side { char *address; unsigned long long row_pitch, plane_pitch; };\n"
    "struct box { side from, to; unsigned columns, rows, planes, element_size; };\n"
    "struct boxes { box at[8]; unsigned count; };\n"
    "typedef unsigned wide __attribute__((vector_size(16)));\n"
    "extern \"C\" __global__ void " BOX_KERNEL_NAME "(const boxes all)\n"
    "{\n"
    "    const box &b = all.at[blockIdx.y];\n"
    "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    unsigned x = i % b.columns, y = i / b.columns % b.rows, z = i / b.columns / b.rows;\n"
    "    if (z >= b.planes) {\n"
    "        return;\n"
    "    }\n"
    "    char *from = b.from.address + y * b.from.row_pitch + z * b.from.plane_pitch;\n"
    "    char *to = b.to.address + y * b.to.row_pitch + z * b.to.plane_pitch;\n"
    "    if (b.element_size == 16) {\n"
    "        ((wide *) to)[x] = ((wide *) from)[x];\n"
    "    } else {\n"
    "        ((unsigned long long *) to)[x] = ((unsigned long long *) from)[x];\n"
    "    }\n"
    "}\n";

struct gpu_packer {
    hipModule_t module;
    hipFunction_t kernel;
    hipStream_t stream;
};

struct gpu_spin {
    hipModule_t module;
    hipFunction_t kernel;
    hipStream_t stream;
    gpu_buffer_t flag;
};

static void check_compiler(hiprtcResult result, const char *name)
{
    if (result != HIPRTC_SUCCESS) {
        gpu_die("%s returned %d", name, (int) result);
    }
}

static void *load_compiler(void)
{
    char name[32];
    snprintf(name, sizeof name, "libhiprtc.so.%d",
             5 + hip_is_at_least(6, 0) + hip_is_at_least(7, 0));
    void *library = dlopen(name, RTLD_NOW);
    if (library == NULL) {
        gpu_die("%s cannot be loaded", name);
    }
    return library;
}

/* For the current device. */
static hipModule_t compile(const char *source)
{
    void *library = load_compiler();
    hiprtcProgram program = NULL;
    hipModule_t module = NULL;
    size_t size = 0;
    RTC_DO(library, hiprtcCreateProgram, &program, source, "kernel.hip", 0, NULL, NULL);
    RTC_DO(library, hiprtcCompileProgram, program, 0, NULL);
    RTC_DO(library, hiprtcGetCodeSize, program, &size);
    gpu_buffer_t code = gpu_alloc(GPU_HOST, size);
    RTC_DO(library, hiprtcGetCode, program, code.data);
    RTC_DO(library, hiprtcDestroyProgram, &program);
    HIP_DO(hipModuleLoadData, &module, code.data);
    gpu_free(code);
    return module;
}

static hipStream_t new_stream(void)
{
    hipStream_t stream = NULL;
    HIP_DO(hipStreamCreateWithPriority, &stream, hipStreamNonBlocking, 0);
    return stream;
}

/* No kernel compares here, so the caller reads every byte back. */
bool hip_backend_is_periodic(gpu_buffer_t buffer, size_t period)
{
    (void) buffer;
    (void) period;
    return false;
}

gpu_spin_t *hip_spin_create(void)
{
    gpu_spin_t *spin = (gpu_spin_t *) gpu_alloc(GPU_HOST, sizeof *spin).data;
    *spin = (gpu_spin_t){.module = compile(spin_source),
                         .stream = new_stream(),
                         .flag = gpu_alloc(GPU_PINNED, sizeof(uint32_t))};
    HIP_DO(hipModuleGetFunction, &spin->kernel, spin->module, "gpuipc_test_spin");
    hip_spin_start(spin, 0);
    hip_spin_stop(spin);
    return spin;
}

void hip_spin_make_blocking(gpu_spin_t *spin)
{
    HIP_DO(hipStreamDestroy, spin->stream);
    HIP_DO(hipStreamCreateWithFlags, &spin->stream, hipStreamDefault);
}

void hip_spin_start(gpu_spin_t *spin, double max_seconds)
{
    int64_t max_ns = (int64_t) (max_seconds * 1e9);
    void *arguments[] = {&spin->flag.data, &max_ns};
    __atomic_store_n((uint32_t *) spin->flag.data, 0, __ATOMIC_SEQ_CST);
    HIP_DO(hipModuleLaunchKernel, spin->kernel, 1, 1, 1, 1, 1, 1, 0, spin->stream, arguments, NULL);
}

static unsigned attribute(hipDeviceAttribute_t which)
{
    int value = 0;
    HIP_DO(hipDeviceGetAttribute, &value, which, hip_current_device());
    return (unsigned) value;
}

void hip_spin_fill_card(gpu_spin_t *spin, double seconds)
{
    void *no_flag = NULL;
    int64_t max_ns = (int64_t) (seconds * 1e9);
    void *arguments[] = {&no_flag, &max_ns};
    unsigned threads = attribute(hipDeviceAttributeMultiprocessorCount) *
                       attribute(hipDeviceAttributeMaxThreadsPerMultiProcessor);
    HIP_DO(hipModuleLaunchKernel, spin->kernel, threads / GPU_FILLING_BLOCK, 1, 1,
           GPU_FILLING_BLOCK, 1, 1, 0, spin->stream, arguments, NULL);
}

bool hip_spin_running(gpu_spin_t *spin)
{
    hipError_t result = HIP_TRY(hipStreamQuery, spin->stream);
    hip_check(result == hipErrorNotReady ? hipSuccess : result, "hipStreamQuery");
    return result == hipErrorNotReady;
}

void hip_spin_stop(gpu_spin_t *spin)
{
    __atomic_store_n((uint32_t *) spin->flag.data, 1, __ATOMIC_SEQ_CST);
    HIP_DO(hipStreamSynchronize, spin->stream);
}

void hip_spin_destroy(gpu_spin_t *spin)
{
    hip_spin_stop(spin);
    HIP_DO(hipStreamDestroy, spin->stream);
    HIP_DO(hipModuleUnload, spin->module);
    gpu_free(spin->flag);
    gpu_free((gpu_buffer_t){.data = (char *) spin, .size = sizeof *spin, .kind = GPU_HOST});
}

gpu_packer_t *hip_packer_create(void)
{
    gpu_packer_t *packer = (gpu_packer_t *) gpu_alloc(GPU_HOST, sizeof *packer).data;
    *packer = (gpu_packer_t){.module = compile(box_source), .stream = new_stream()};
    HIP_DO(hipModuleGetFunction, &packer->kernel, packer->module, BOX_KERNEL_NAME);
    return packer;
}

void hip_packer_start(gpu_packer_t *packer, gpu_boxes_t *boxes)
{
    void *arguments[] = {boxes};
    HIP_DO(hipModuleLaunchKernel, packer->kernel, box_kernel_width(boxes), boxes->count, 1,
           BOX_KERNEL_THREADS, 1, 1, 0, packer->stream, arguments, NULL);
}

void hip_packer_wait(gpu_packer_t *packer)
{
    HIP_DO(hipStreamSynchronize, packer->stream);
}

void hip_packer_destroy(gpu_packer_t *packer)
{
    HIP_DO(hipStreamDestroy, packer->stream);
    HIP_DO(hipModuleUnload, packer->module);
    gpu_free((gpu_buffer_t){.data = (char *) packer, .size = sizeof *packer, .kind = GPU_HOST});
}

gpu_capture_t *hip_capture_begin(void)
{
    hipStream_t stream = new_stream();
    HIP_DO(hipStreamBeginCapture, stream, hipStreamCaptureModeGlobal);
    return (gpu_capture_t *) stream;
}

bool hip_capture_end(gpu_capture_t *capture)
{
    hipGraph_t graph = NULL;
    hipError_t result = HIP_TRY(hipStreamEndCapture, (hipStream_t) capture, &graph);
    if (graph != NULL) {
        HIP_DO(hipGraphDestroy, graph);
    }
    HIP_DO(hipStreamDestroy, (hipStream_t) capture);
    return result == hipSuccess && graph != NULL;
}
