/* The CUDA back end of gpu.h: kernels and graph capture. */
#include "cuda_driver.h"
#include "spin_kernel.h"

#include <stdlib.h>

#define COMPARE_BLOCKS 2048
#define COMPARE_THREADS 256

/* Sets `differs` if, for any i below count, left[i] is not right[i]. */
static const char compare_ptx[] =
    ".version 6.0\n"
    ".target sm_60\n"
    ".address_size 64\n"
    ".visible .global .u32 differs;\n"
    ".visible .entry compare(.param .u64 left, .param .u64 right, .param .u64 count)\n"
    "{\n"
    "    .reg .pred %past, %unequal;\n"
    "    .reg .u32 %a, %b, %block, %width, %thread, %blocks;\n"
    "    .reg .u64 %left, %right, %count, %at, %step, %address;\n"
    "    ld.param.u64 %left, [left];\n"
    "    ld.param.u64 %right, [right];\n"
    "    ld.param.u64 %count, [count];\n"
    "    mov.u32 %block, %ctaid.x;\n"
    "    mov.u32 %width, %ntid.x;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    mov.u32 %blocks, %nctaid.x;\n"
    "    mad.lo.u32 %thread, %block, %width, %thread;\n"
    "    cvt.u64.u32 %at, %thread;\n"
    "    mul.wide.u32 %step, %blocks, %width;\n"
    "AGAIN:\n"
    "    setp.ge.u64 %past, %at, %count;\n"
    "    @%past bra DONE;\n"
    "    add.u64 %address, %left, %at;\n"
    "    ld.u8 %a, [%address];\n"
    "    add.u64 %address, %right, %at;\n"
    "    ld.u8 %b, [%address];\n"
    "    add.u64 %at, %at, %step;\n"
    "    setp.ne.u32 %unequal, %a, %b;\n"
    "    @!%unequal bra AGAIN;\n"
    "    st.global.u32 [differs], 1;\n"
    "DONE:\n"
    "    ret;\n"
    "}\n";

/* As box_kernel.h describes it. The offsets are those of gpu_box_t. */
static const char box_ptx[] =
    ".version 6.0\n"
    ".target sm_60\n"
    ".address_size 64\n"
    ".visible .entry " BOX_KERNEL_NAME "(.param .align 8 .b8 boxes[520])\n"
    "{\n"
    "    .reg .pred %past, %wide;\n"
    "    .reg .u32 %index, %width, %thread, %x, %y, %z, %columns, %rows, %planes, %size;\n"
    "    .reg .u64 %box, %offset, %x64, %y64, %z64, %from, %to, %pitch, %low, %high;\n"
    "    mov.u64 %box, boxes;\n"
    "    mov.u32 %index, %ctaid.y;\n"
    "    mul.wide.u32 %offset, %index, 64;\n"
    "    add.u64 %box, %box, %offset;\n"
    "    ld.param.u32 %columns, [%box+48];\n"
    "    ld.param.u32 %rows, [%box+52];\n"
    "    ld.param.u32 %planes, [%box+56];\n"
    "    ld.param.u32 %size, [%box+60];\n"
    "    mov.u32 %index, %ctaid.x;\n"
    "    mov.u32 %width, %ntid.x;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    mad.lo.u32 %index, %index, %width, %thread;\n"
    "    rem.u32 %x, %index, %columns;\n"
    "    div.u32 %index, %index, %columns;\n"
    "    rem.u32 %y, %index, %rows;\n"
    "    div.u32 %z, %index, %rows;\n"
    "    setp.ge.u32 %past, %z, %planes;\n"
    "    @%past bra DONE;\n"
    "    mul.wide.u32 %x64, %x, %size;\n"
    "    cvt.u64.u32 %y64, %y;\n"
    "    cvt.u64.u32 %z64, %z;\n"
    "    ld.param.u64 %from, [%box];\n"
    "    add.u64 %from, %from, %x64;\n"
    "    ld.param.u64 %pitch, [%box+8];\n"
    "    mad.lo.u64 %from, %y64, %pitch, %from;\n"
    "    ld.param.u64 %pitch, [%box+16];\n"
    "    mad.lo.u64 %from, %z64, %pitch, %from;\n"
    "    ld.param.u64 %to, [%box+24];\n"
    "    add.u64 %to, %to, %x64;\n"
    "    ld.param.u64 %pitch, [%box+32];\n"
    "    mad.lo.u64 %to, %y64, %pitch, %to;\n"
    "    ld.param.u64 %pitch, [%box+40];\n"
    "    mad.lo.u64 %to, %z64, %pitch, %to;\n"
    "    setp.eq.u32 %wide, %size, 16;\n"
    "    @%wide ld.global.v2.u64 {%low, %high}, [%from];\n"
    "    @%wide st.global.v2.u64 [%to], {%low, %high};\n"
    "    @!%wide ld.global.u64 %low, [%from];\n"
    "    @!%wide st.global.u64 [%to], %low;\n"
    "DONE:\n"
    "    ret;\n"
    "}\n";

struct gpu_packer {
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
};

struct gpu_spin {
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    gpu_buffer_t flag;
};

/* One for each thread, so that threads do not share the verdict. It dies with its context. */
static _Thread_local struct {
    gpu_context_t *context;
    unsigned generation;
    CUfunction kernel;
    CUdeviceptr differs;
} comparer;

static void load_comparer(void)
{
    gpu_context_t *context = gpu_context_current();
    if (comparer.context == context && comparer.generation == cuda_context_generation()) {
        return;
    }
    CUmodule module = NULL;
    size_t size = 0;
    CUDA_DO(cuModuleLoadData, &module, compare_ptx);
    CUDA_DO(cuModuleGetFunction, &comparer.kernel, module, "compare");
    CUDA_DO(cuModuleGetGlobal, &comparer.differs, &size, module, "differs");
    comparer.context = context;
    comparer.generation = cuda_context_generation();
}

bool cuda_backend_is_periodic(gpu_buffer_t buffer, size_t period)
{
    if (gpu_is_emulated()) {
        return false;
    }
    load_comparer();
    CUdeviceptr left = cuda_address(buffer);
    CUdeviceptr right = left + period;
    uint64_t count = buffer.size - period;
    void *arguments[] = {&left, &right, &count};
    uint32_t differs = 0;
    CUDA_DO(cuMemsetD8, comparer.differs, 0, sizeof differs);
    CUDA_DO(cuLaunchKernel, comparer.kernel, COMPARE_BLOCKS, 1, 1, COMPARE_THREADS, 1, 1, 0, NULL,
            arguments, NULL);
    CUDA_DO(cuMemcpyDtoH, &differs, comparer.differs, sizeof differs);
    return differs == 0;
}

gpu_spin_t *cuda_spin_create(void)
{
    gpu_spin_t *spin = calloc(1, sizeof *spin);
    if (spin == NULL) {
        gpu_die("out of host memory");
    }
    spin->flag = gpu_alloc(GPU_PINNED, sizeof(uint32_t));
    CUDA_DO(cuModuleLoadData, &spin->module, spin_kernel_ptx);
    CUDA_DO(cuModuleGetFunction, &spin->kernel, spin->module, SPIN_KERNEL_NAME);
    CUDA_DO(cuStreamCreate, &spin->stream, CU_STREAM_NON_BLOCKING);
    gpu_spin_start(spin, 0);
    gpu_spin_stop(spin);
    return spin;
}

void cuda_spin_make_blocking(gpu_spin_t *spin)
{
    CUDA_DO(cuStreamDestroy, spin->stream);
    CUDA_DO(cuStreamCreate, &spin->stream, CU_STREAM_DEFAULT);
}

static void set_flag(gpu_spin_t *spin, uint32_t value)
{
    __atomic_store_n((uint32_t *) spin->flag.data, value, __ATOMIC_SEQ_CST);
}

void cuda_spin_start(gpu_spin_t *spin, double max_seconds)
{
    CUdeviceptr flag = 0;
    uint64_t max_ns = (uint64_t) (max_seconds * 1e9);
    void *arguments[] = {&flag, &max_ns};
    set_flag(spin, 0);
    CUDA_DO(cuMemHostGetDevicePointer, &flag, spin->flag.data, 0);
    CUDA_DO(cuLaunchKernel, spin->kernel, 1, 1, 1, 1, 1, 1, 0, spin->stream, arguments, NULL);
}

static unsigned attribute(CUdevice_attribute which)
{
    int value = 0;
    CUDA_DO(cuDeviceGetAttribute, &value, which, cuda_current_device());
    return (unsigned) value;
}

/* Without the flag, since so many readers would crowd the link to the host. */
void cuda_spin_fill_card(gpu_spin_t *spin, double seconds)
{
    CUdeviceptr no_flag = 0;
    uint64_t max_ns = (uint64_t) (seconds * 1e9);
    void *arguments[] = {&no_flag, &max_ns};
    unsigned threads = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                       attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    CUDA_DO(cuLaunchKernel, spin->kernel, threads / GPU_FILLING_BLOCK, 1, 1, GPU_FILLING_BLOCK, 1,
            1, 0, spin->stream, arguments, NULL);
}

bool cuda_spin_running(gpu_spin_t *spin)
{
    CUresult result = CUDA_TRY(cuStreamQuery, spin->stream);
    if (result != CUDA_ERROR_NOT_READY) {
        cuda_check(result, "cuStreamQuery");
    }
    return result == CUDA_ERROR_NOT_READY;
}

void cuda_spin_stop(gpu_spin_t *spin)
{
    set_flag(spin, 1);
    CUDA_DO(cuStreamSynchronize, spin->stream);
}

void cuda_spin_destroy(gpu_spin_t *spin)
{
    gpu_spin_stop(spin);
    CUDA_DO(cuStreamDestroy, spin->stream);
    CUDA_DO(cuModuleUnload, spin->module);
    gpu_free(spin->flag);
    free(spin);
}

gpu_packer_t *cuda_packer_create(void)
{
    gpu_packer_t *packer = calloc(1, sizeof *packer);
    if (packer == NULL) {
        gpu_die("out of host memory");
    }
    CUDA_DO(cuModuleLoadData, &packer->module, box_ptx);
    CUDA_DO(cuModuleGetFunction, &packer->kernel, packer->module, BOX_KERNEL_NAME);
    CUDA_DO(cuStreamCreate, &packer->stream, CU_STREAM_NON_BLOCKING);
    return packer;
}

void cuda_packer_start(gpu_packer_t *packer, gpu_boxes_t *boxes)
{
    void *arguments[] = {boxes};
    CUDA_DO(cuLaunchKernel, packer->kernel, box_kernel_width(boxes), boxes->count, 1,
            BOX_KERNEL_THREADS, 1, 1, 0, packer->stream, arguments, NULL);
}

void cuda_packer_wait(gpu_packer_t *packer)
{
    CUDA_DO(cuStreamSynchronize, packer->stream);
}

void cuda_packer_destroy(gpu_packer_t *packer)
{
    CUDA_DO(cuStreamDestroy, packer->stream);
    CUDA_DO(cuModuleUnload, packer->module);
    free(packer);
}

gpu_capture_t *cuda_capture_begin(void)
{
    CUstream stream = NULL;
    CUDA_DO(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CUDA_DO(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    return (gpu_capture_t *) stream;
}

bool cuda_capture_end(gpu_capture_t *capture)
{
    CUstream stream = (CUstream) capture;
    CUgraph graph = NULL;
    bool intact = CUDA_TRY(cuStreamEndCapture, stream, &graph) == CUDA_SUCCESS && graph != NULL;
    if (intact) {
        CUDA_DO(cuGraphDestroy, graph);
    }
    CUDA_DO(cuStreamDestroy, stream);
    return intact;
}
