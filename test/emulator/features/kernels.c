/* A kernel runs over the grid of its launch, and faults on what a GPU could not reach. Its bytes
 * count as traffic between cards, as those of copies do. */
#include "features/groups.h"

#include "core/traffic.h"

#include "kernels/copy.h"

#include <stdlib.h>

enum {
    SIZE = 4096
};

/* The emulator looks only for the version and the kernel's name in a module's text. */
static CUresult copy_with(gpuipc_batch_t batch, gpuipc_grid_t grid, unsigned threads)
{
    CUmodule module;
    CUfunction function;
    void *argument = &batch;
    DO(cuModuleLoadData(&module, ".version 6.0 gpuipc_copy_many"));
    DO(cuModuleGetFunction(&function, module, "gpuipc_copy_many"));
    DO(cuLaunchKernel(function, grid.x, grid.y, 1, threads, 1, 1, 0, NULL, &argument, NULL));
    return cuCtxSynchronize();
}

void check_kernel_grid(void)
{
    start_gpu();
    size_t size = 2 * GPUIPC_KERNEL_THREADS * 16;
    CUdeviceptr from = new_device_memory(size);
    CUdeviceptr to = new_device_memory(2 * size);
    gpuipc_batch_t batch = {2, 2, {{to, from, size}, {to + size, from, size}}};
    const struct {
        const char *claim;
        gpuipc_grid_t grid;
        unsigned threads;
        size_t left;
    } launches[] = {
        {"bytes that the whole grid leaves", {2, 2}, GPUIPC_KERNEL_THREADS, 0},
        {"bytes that one column of two leaves", {1, 2}, GPUIPC_KERNEL_THREADS, size},
        {"bytes that one row of two leaves", {2, 1}, GPUIPC_KERNEL_THREADS, size},
        {"bytes that blocks of one thread fewer leave", {2, 2}, GPUIPC_KERNEL_THREADS - 1, 4 * 16},
    };
    fill(from, 1, size);
    for (size_t i = 0; i < COUNT_OF(launches); i++) {
        fill(to, 0, 2 * size);
        DO(copy_with(batch, launches[i].grid, launches[i].threads));
        EQUAL(launches[i].claim, wrong_on_device(to, 1, 2 * size), launches[i].left);
    }
}

/* A fault ends its context, so this leaves a new one current. */
static void expect_fault(const char *message, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    size_t before = messages_with(message);
    gpuipc_batch_t batch = {1, 1, {{to, from, size}}};
    EQUAL(message, copy_with(batch, gpuipc_batch_grid(&batch), GPUIPC_KERNEL_THREADS),
          CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL("messages that say so", messages_with(message), before + 1);
    new_context(0);
}

static void expect_misaligned_table(void)
{
    CUmodule module;
    CUfunction function;
    CUdeviceptr pinned = (uintptr_t) new_pinned_memory(SIZE);
    gpuipc_pieces_t job = {
        .table = pinned + 8, .packed = pinned, .count = 1, .threads_per_piece = 1};
    void *argument = &job;
    DO(cuModuleLoadData(&module, ".version 6.0 gpuipc_copy_pieces"));
    DO(cuModuleGetFunction(&function, module, "gpuipc_copy_pieces"));
    DO(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, &argument, NULL));
    EQUAL("a misaligned load", cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL("messages that say so", messages_with("is misaligned"), 1);
}

void check_kernel_faults(void)
{
    static _Alignas(16) char pageable[SIZE];
    capture_messages();
    start_gpu();
    CUdeviceptr of_first_context = new_device_memory(SIZE);
    expect_fault("is in no allocation", of_first_context, (uintptr_t) pageable, SIZE);
    expect_fault("belongs to another context", new_device_memory(SIZE), of_first_context, SIZE);

    CUdeviceptr from = new_device_memory(SIZE);
    expect_fault("crosses the end", new_device_memory(SIZE - 1), from, SIZE);

    from = new_device_memory(SIZE);
    CUdeviceptr freed = new_device_memory(SIZE);
    DO(cuMemFree(freed));
    expect_fault("was freed", freed, from, SIZE);

    CUdeviceptr mapped = new_virtual_memory(2 * MIB, 1);
    CUmemAccessDesc read_only = {piece_properties().location, CU_MEM_ACCESS_FLAGS_PROT_READ};
    DO(cuMemSetAccess(mapped, 2 * MIB, &read_only, 1));
    expect_fault("without that access", mapped, mapped + MIB, SIZE);

    expect_misaligned_table();
}

static struct parcel *parcel;

static void pack_on_card_0(void)
{
    start_gpu();
    parcel_pack(parcel, SIZE, 7);
}

static void copy_by_kernel(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    gpuipc_batch_t batch = {1, 1, {{to, from, size}}};
    DO(copy_with(batch, gpuipc_batch_grid(&batch), GPUIPC_KERNEL_THREADS));
}

static void expect_traffic(const char *claim, uint64_t inward, uint64_t outward, uint64_t within)
{
    EQUAL(claim, gpuipc_emulator_link_bytes(0, 2), inward);
    EQUAL("the other way", gpuipc_emulator_link_bytes(2, 0), outward);
    EQUAL("within card 2", gpuipc_emulator_link_bytes(2, 2), within);
}

static void expect_no_traffic(void)
{
    expect_traffic("bytes from card 0 to card 2 in the exporter", 0, 0, 0);
}

/* This process works on card 2, which is its device 0. */
void check_link_bytes(void)
{
    parcel = shared_memory(sizeof *parcel);
    set("DEVICES", "3");
    set("PEER_ACCESS", "0-2");
    capture_messages();
    struct peer exporter = peer_start();
    peer_run(exporter, pack_on_card_0);
    DO(setenv("CUDA_VISIBLE_DEVICES", "2,1,0", 1));
    start_gpu();
    CUdeviceptr remote;
    CUdeviceptr local = new_device_memory(SIZE);
    DO(parcel_open(parcel, &remote));
    fill(local, 1, SIZE);

    copy_by_kernel(local, remote, 1001);
    expect_traffic("bytes that a kernel loads from card 0", 1001, 0, 1001);
    EQUAL("wrong bytes among them", wrong_on_device(local, 7, 1001), 0);
    copy_by_kernel(remote, local + 2048, 100);
    expect_traffic("after a kernel that stores there", 1001, 100, 1101);
    EQUAL("wrong bytes that it stored", wrong_on_device(remote, 1, 100), 0);
    copy_by_kernel((uintptr_t) new_pinned_memory(SIZE), remote, 10);
    expect_traffic("after a kernel that stores to the host", 1011, 100, 1101);
    DO(cuMemcpyDtoD(local, remote, 2000));
    DO(cuMemcpyDtoD(remote, local, 30));
    DO(cuCtxSynchronize());
    expect_traffic("after a copy each way", 3011, 130, 1101);
    peer_run(exporter, expect_no_traffic);

    CUdeviceptr pooled = new_pool_memory(SIZE, NULL);
    DO(cuCtxSynchronize());
    new_context(1);
    EQUAL("an open without peer access", parcel_open(parcel, &remote),
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    expect_fault("has no peer access", new_device_memory(SIZE), pooled, SIZE);
    peer_kill(exporter);
}
