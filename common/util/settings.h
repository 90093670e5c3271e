/* What the user may tune. Constant once the engine starts. docs/parameters.md has the meanings. */
#ifndef GPUIPC_UTIL_SETTINGS_H
#define GPUIPC_UTIL_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    GPUIPC_DIRECT_AUTO,
    GPUIPC_DIRECT_READ,
    GPUIPC_DIRECT_WRITE,
} gpuipc_direct_copy_t;

typedef struct {
    uint64_t inbox_size;
    uint64_t host_ring_size;
    uint64_t ring_size;
    uint64_t temporaries_size;
    uint64_t bounce_limit;
    uint64_t batch_limit;
    uint64_t host_bridge_limit;
    uint64_t across_sockets_limit;
    uint64_t cache_max_bytes;
    uint64_t cache_max_entries;
    uint64_t free_timeout_ms;
    uint64_t write_wait_us;
    uint64_t linger_us;
    gpuipc_direct_copy_t direct_copy;
    bool use_ipc;
    bool assume_mps;
    bool batch_between_devices;
    bool free_hooks;
    bool release_on_free;
    bool close_early;
    bool rings_only;
    bool warn_host_staging;
} gpuipc_settings_t;

#endif
