/*
 * What test programs and the benchmark need of a GPU, with no vendor's types.
 *
 * The driver is loaded at the first call that needs it, so programs link no GPU library, and one
 * that uses only GPU_HOST buffers never touches it. Calls act on the calling thread's current
 * context and may come from any thread. A driver error ends the process with status 1 and a line
 * that names the call; only the functions that return bool leave a failure to the caller.
 */
#ifndef GPUIPC_TEST_GPU_H
#define GPUIPC_TEST_GPU_H

#include "box_kernel.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t) 1 << 10)
#define MIB ((size_t) 1 << 20)
#define GIB ((size_t) 1 << 30)

/* Devices and contexts */

typedef struct gpu_context gpu_context_t;

/* "cuda" or "hip": GPUIPC_TEST_VENDOR, or else CUDA unless only HIP finds a GPU. */
const char *gpu_vendor(void);
bool gpu_is_hip(void);
/* Starts the driver. 0 when there is no driver or no device. */
int gpu_device_count(void);
/* 0 with CUDA. */
int gpu_rocm_major(void);
bool gpu_is_emulated(void);
/* Whether processes on device 0 run one at a time, as they do with CUDA unless MPS is on. */
bool gpu_takes_turns(void);
/* Whether anyone in this process has started the driver. Asking does not start it. Open MPI's own
 * accelerator/rocm starts HIP in MPI_Init. */
bool gpu_driver_started(void);
void gpu_device_name(int device, char *name, size_t size);
/* Makes the device's primary context current, as cudaSetDevice does. */
void gpu_choose(int device);
/* Whether this process has a live primary context on the device. Asking makes none. */
bool gpu_has_context(int device);
/* As cudaDeviceReset, then chooses the device again. Every buffer on it is gone. */
void gpu_reset(void);
/* Waits for all work in the current context. */
void gpu_synchronize(void);
size_t gpu_free_memory(void);
size_t gpu_total_memory(void);
/* The machine code of the driver's free function, where a hook would show. */
const void *gpu_free_entry_point(void);
/* The same for the function that opens an IPC handle. */
const void *gpu_open_entry_point(void);

/* NULL when the thread has none. With HIP it is the device, and NULL the one of a new thread. */
gpu_context_t *gpu_context_current(void);
/* A context of its own on the device, which becomes current. CUDA only. */
gpu_context_t *gpu_context_create(int device);
void gpu_context_set(gpu_context_t *context);
void gpu_context_destroy(gpu_context_t *context);

/* Memory */

typedef enum {
    GPU_HOST,
    GPU_PINNED,
    GPU_DEVICE,
    GPU_POOL,
    GPU_MANAGED,
    GPU_VMM,
    GPU_VMM_SHAREABLE,
    GPU_KIND_COUNT
} gpu_kind_t;

/* An allocation or a slice of one. Only the value that an allocator returned may be freed. */
typedef struct {
    char *data;
    size_t size;
    gpu_kind_t kind;
    size_t piece_size; /* VMM only */
} gpu_buffer_t;

const char *gpu_kind_name(gpu_kind_t kind);
bool gpu_kind_parse(const char *name, gpu_kind_t *kind);
bool gpu_kind_is_host(gpu_kind_t kind);
/* Whether gpuipc should let peers map such an allocation on this driver. */
bool gpu_can_map(gpu_kind_t kind, size_t size);

/* Usable from any stream on return. VMM kinds come in pieces of 20 MiB, or one smaller piece. */
gpu_buffer_t gpu_alloc(gpu_kind_t kind, size_t size);
/* False when there is no room. */
bool gpu_try_alloc(gpu_kind_t kind, size_t size, gpu_buffer_t *buffer);
/* One address range backed by pieces of piece_size, rounded up to the driver's granularity. */
gpu_buffer_t gpu_alloc_pieces(gpu_kind_t kind, size_t size, size_t piece_size);
void gpu_free(gpu_buffer_t buffer);
gpu_buffer_t gpu_slice(gpu_buffer_t buffer, size_t offset, size_t size);

/* Makes managed memory resident on the current device, or on the host. */
void gpu_managed_move(gpu_buffer_t buffer, bool to_device);
/* Gives the default pool's unused memory back, and returns how many bytes the pool still holds. */
size_t gpu_pool_trim(void);

/* The data is in place when these return. They use the default stream. */
void gpu_write(gpu_buffer_t buffer, const void *source);
void gpu_read(void *destination, gpu_buffer_t buffer);
void gpu_copy(gpu_buffer_t destination, gpu_buffer_t source);
/* Plain cudaMemcpy and cudaMemset, which may return before the data is in place. */
void gpu_write_unsynchronized(gpu_buffer_t buffer, const void *source);
void gpu_set_unsynchronized(gpu_buffer_t buffer, unsigned char value);

/*
 * Patterns. A byte depends on the seed and on its distance from the start of the buffer or slice.
 * The first byte is never 0 and differs between seeds less than 251 apart, so that even a message
 * of one byte shows stale data. Kernels on the program's non-blocking streams do not delay either
 * call for a buffer of up to 32 MiB.
 */
void gpu_fill(gpu_buffer_t buffer, uint64_t seed);
/* Checks every byte. Describes the first wrong one on standard error. */
bool gpu_verify(gpu_buffer_t buffer, uint64_t seed);

/* Work of the program's own, each on a non-blocking stream */

typedef struct gpu_spin gpu_spin_t;
typedef struct gpu_packer gpu_packer_t;
typedef struct gpu_capture gpu_capture_t;

/* Loads the kernel and runs it once, so that a later start waits for nothing. */
gpu_spin_t *gpu_spin_create(void);
/* Makes the spin's stream a blocking one, which the default stream waits for. */
void gpu_spin_make_blocking(gpu_spin_t *spin);
/* Launches a kernel that runs until gpu_spin_stop, or for max_seconds. */
void gpu_spin_start(gpu_spin_t *spin, double max_seconds);
/* Launches as many threads as the card holds at once. Only their own clock ends them. */
void gpu_spin_fill_card(gpu_spin_t *spin, double seconds);
bool gpu_spin_running(gpu_spin_t *spin);
/* Tells the kernel to end, and waits until it has. */
void gpu_spin_stop(gpu_spin_t *spin);
void gpu_spin_destroy(gpu_spin_t *spin);

/* Loads the kernel of box_kernel.h. */
gpu_packer_t *gpu_packer_create(void);
/* Launches it on at least one box. All are in memory that the device reaches. */
void gpu_packer_start(gpu_packer_t *packer, gpu_boxes_t *boxes);
void gpu_packer_wait(gpu_packer_t *packer);
void gpu_packer_destroy(gpu_packer_t *packer);

/* Begins a graph capture in the default (global) mode. */
gpu_capture_t *gpu_capture_begin(void);
/* False when something broke the capture. */
bool gpu_capture_end(gpu_capture_t *capture);

#endif
