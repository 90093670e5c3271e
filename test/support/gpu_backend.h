/*
 * What a vendor's back end gives to gpu.h. For each row below it defines VENDOR_name, and
 * gpu_vendor.c makes gpu_name call that of the chosen vendor. The rules of gpu.h on threads and
 * errors hold here too.
 */
#ifndef GPUIPC_TEST_GPU_BACKEND_H
#define GPUIPC_TEST_GPU_BACKEND_H

#include "gpu.h"

_Noreturn void gpu_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether the driver is there. Asking does not start it. */
bool gpu_backend_loads(void);
/* A function of the driver, by the name of its symbol. */
typedef void (*gpu_function_t)(void);
gpu_function_t gpu_backend_lookup(const char *name);

/* Sets data, and rounds piece_size up, for any kind but GPU_HOST. False when there is no room. */
bool gpu_backend_alloc(gpu_buffer_t *buffer);
void gpu_backend_free(gpu_buffer_t buffer);
void gpu_backend_write(gpu_buffer_t buffer, const void *source);
void gpu_backend_read(void *destination, gpu_buffer_t buffer);
void gpu_backend_copy(gpu_buffer_t destination, gpu_buffer_t source);
void gpu_backend_set(gpu_buffer_t buffer, unsigned char value);
void gpu_backend_wait_default_stream(void);

/*
 * True when a kernel found every byte equal to the one a period before it. False also where
 * kernels cannot run, so the caller must then look for itself.
 */
bool gpu_backend_is_periodic(gpu_buffer_t buffer, size_t period);

/* A block of this many threads divides what a multiprocessor holds, on every card. */
#define GPU_FILLING_BLOCK 256

/* VALUE(type, name, parameters, arguments) and ACTION(name, parameters, arguments) */
/* clang-format off */
#define GPU_BACKEND(VALUE, ACTION)                                                                 \
    VALUE(int, device_count, (void), ())                                                           \
    VALUE(int, rocm_major, (void), ())                                                             \
    VALUE(bool, is_emulated, (void), ())                                                           \
    VALUE(bool, takes_turns, (void), ())                                                           \
    VALUE(bool, driver_started, (void), ())                                                        \
    ACTION(device_name, (int device, char *name, size_t size), (device, name, size))               \
    ACTION(choose, (int device), (device))                                                         \
    VALUE(bool, has_context, (int device), (device))                                               \
    ACTION(reset, (void), ())                                                                      \
    ACTION(synchronize, (void), ())                                                                \
    VALUE(size_t, free_memory, (void), ())                                                         \
    VALUE(size_t, total_memory, (void), ())                                                        \
    VALUE(const void *, free_entry_point, (void), ())                                              \
    VALUE(const void *, open_entry_point, (void), ())                                              \
    VALUE(gpu_context_t *, context_current, (void), ())                                            \
    VALUE(gpu_context_t *, context_create, (int device), (device))                                 \
    ACTION(context_set, (gpu_context_t *context), (context))                                       \
    ACTION(context_destroy, (gpu_context_t *context), (context))                                   \
    VALUE(bool, can_map, (gpu_kind_t kind, size_t size), (kind, size))                             \
    ACTION(managed_move, (gpu_buffer_t buffer, bool to_device), (buffer, to_device))               \
    VALUE(size_t, pool_trim, (void), ())                                                           \
    VALUE(gpu_spin_t *, spin_create, (void), ())                                                   \
    ACTION(spin_make_blocking, (gpu_spin_t *spin), (spin)) \
    ACTION(spin_start, (gpu_spin_t *spin, double max_seconds), (spin, max_seconds))                \
    ACTION(spin_fill_card, (gpu_spin_t *spin, double seconds), (spin, seconds))                    \
    VALUE(bool, spin_running, (gpu_spin_t *spin), (spin))                                          \
    ACTION(spin_stop, (gpu_spin_t *spin), (spin))                                                  \
    ACTION(spin_destroy, (gpu_spin_t *spin), (spin))                                               \
    VALUE(gpu_packer_t *, packer_create, (void), ())                                               \
    ACTION(packer_start, (gpu_packer_t *packer, gpu_boxes_t *boxes), (packer, boxes))              \
    ACTION(packer_wait, (gpu_packer_t *packer), (packer))                                          \
    ACTION(packer_destroy, (gpu_packer_t *packer), (packer))                                       \
    VALUE(gpu_capture_t *, capture_begin, (void), ())                                              \
    VALUE(bool, capture_end, (gpu_capture_t *capture), (capture))                                  \
    VALUE(bool, backend_loads, (void), ())                                                         \
    VALUE(gpu_function_t, backend_lookup, (const char *name), (name))                              \
    VALUE(bool, backend_alloc, (gpu_buffer_t *buffer), (buffer))                                   \
    ACTION(backend_free, (gpu_buffer_t buffer), (buffer))                                          \
    ACTION(backend_write, (gpu_buffer_t buffer, const void *source), (buffer, source))             \
    ACTION(backend_read, (void *destination, gpu_buffer_t buffer), (destination, buffer))          \
    ACTION(backend_copy, (gpu_buffer_t destination, gpu_buffer_t source), (destination, source))   \
    ACTION(backend_set, (gpu_buffer_t buffer, unsigned char value), (buffer, value))               \
    ACTION(backend_wait_default_stream, (void), ())                                                \
    VALUE(bool, backend_is_periodic, (gpu_buffer_t buffer, size_t period), (buffer, period))
/* clang-format on */

#define GPU_DECLARE_ACTION(name, ...) __typeof__(gpu_##name) cuda_##name, hip_##name;
#define GPU_DECLARE_VALUE(type, name, ...) GPU_DECLARE_ACTION(name, )
GPU_BACKEND(GPU_DECLARE_VALUE, GPU_DECLARE_ACTION)

#endif
