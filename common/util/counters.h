/*
 * What the transport has done, as numbers. The caller of the engine owns the object, so that the
 * numbers outlive the engine. Any thread may change or read a counter.
 */
#ifndef GPUIPC_UTIL_COUNTERS_H
#define GPUIPC_UTIL_COUNTERS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* X(symbol, public name, whether it is a level rather than a sum, description) */
#define GPUIPC_COUNTERS(X)                                                                         \
    X(HOST_MESSAGES, host_messages, false, "Messages between host buffers")                        \
    X(HOST_BYTES, host_bytes, false, "Bytes between host buffers")                                 \
    X(EAGER_MESSAGES, eager_messages, false, "Small messages sent from device memory")             \
    X(EAGER_BYTES, eager_bytes, false, "Bytes in small messages sent from device memory")          \
    X(DIRECT_MESSAGES, direct_messages, false, "Messages received by one device copy")             \
    X(DIRECT_BYTES, direct_bytes, false, "Bytes received by one device copy")                      \
    X(DIRECT_WRITES, direct_writes, false, "Direct messages whose copy the sender made")           \
    X(DIRECT_SCATTERS, direct_scatters, false,                                                     \
      "Direct messages that were scattered as they were read")                                     \
    X(STAGED_MESSAGES, staged_messages, false, "Messages received through the device ring")        \
    X(STAGED_BYTES, staged_bytes, false, "Bytes received through the device ring")                 \
    X(HOST_STAGED_MESSAGES, host_staged_messages, false, "Device messages through host memory")    \
    X(HOST_STAGED_BYTES, host_staged_bytes, false, "Bytes of device messages through the host")    \
    X(LARGE_SENDS, large_sends, false, "Messages that this rank left for their receiver to get")   \
    X(LARGE_SEND_BYTES, large_send_bytes, false, "Bytes in those messages")                        \
    X(BATCHED_COPIES, batched_copies, false, "Device copies that shared a kernel with others")     \
    X(LINGER_COPIES, linger_copies, false, "Small copies that a lingering kernel made")            \
    X(LINGER_LAUNCHES, linger_launches, false, "Launches of that kernel")                          \
    X(BURST_SENDS, burst_sends, false, "Eager sends that did not wait for their copy to the host") \
    X(KERNEL_BLOCKS, kernel_blocks, false,                                                         \
      "Blocks of datatypes that a kernel gathered or scattered")                                   \
    X(QUEUED_BLOCKS, queued_blocks, false, "Blocks of datatypes copied singly, with one wait")     \
    X(PACKED_SENDS, packed_sends, false, "Messages with gaps that were gathered into a temporary") \
    X(PACKED_RECEIVES, packed_receives, false, "Messages that were scattered from a temporary")    \
    X(TEMPORARY_BYTES, temporary_bytes, true, "Bytes of memory for this rank's temporaries")       \
    X(TABLES_MADE, tables_made, false, "Irregular datatypes whose blocks were listed")             \
    X(TABLE_BYTES, table_bytes, true, "Bytes in the lists of blocks that are kept")                \
    X(WINDOW_DIRECT, window_direct, false, "Puts and gets that were one device copy")              \
    X(WINDOW_HOST, window_host, false, "Puts and gets that reached the target's host memory")      \
    X(WINDOW_SERVED, window_served, false, "Puts and gets that needed the target to be in MPI")    \
    X(COLL_DEVICE_CALLS, coll_device_calls, false, "Collectives that ran on the device")           \
    X(COLL_SCRATCH_CALLS, coll_scratch_calls, false,                                               \
      "Of those, the ones in which this rank used scratch memory")                                 \
    X(COLL_WORKED_CALLS, coll_worked_calls, false,                                                 \
      "Of those, the ones whose work this rank launched")                                          \
    X(COLL_STAGED_CALLS, coll_staged_calls, false,                                                 \
      "Reductions of device buffers through host memory")                                          \
    X(COLL_PASSED_CALLS, coll_passed_calls, false,                                                 \
      "Other collectives of device buffers that were left to messages")                            \
    X(COLL_SLICED_CALLS, coll_sliced_calls, false,                                                 \
      "All-reduces across nodes of which only slices crossed them")                                \
    X(COLL_SCRATCH_BYTES, coll_scratch_bytes, true,                                                \
      "Bytes of device memory in this rank's scratch")                                             \
    X(FALLBACK_COLL_COMMUNICATOR, fallback_coll_communicator, false,                               \
      "Collectives on a communicator that the device path does not serve")                         \
    X(FALLBACK_COLL_ARGUMENTS, fallback_coll_arguments, false,                                     \
      "Collectives whose op, datatype or mix of buffers the device path does not serve")           \
    X(FALLBACK_COLL_SETTINGS, fallback_coll_settings, false,                                       \
      "Collectives kept off the device by rings_only, use_ipc, batch_limit or bounce_limit")       \
    X(FALLBACK_COLL_QUICKER, fallback_coll_quicker, false,                                         \
      "Large collectives that were left to messages, since those are quicker")                     \
    X(FALLBACK_COLL_PEER, fallback_coll_peer, false,                                               \
      "Collectives that another rank kept off the device")                                         \
    X(FALLBACK_COLL_MAPPING, fallback_coll_mapping, false,                                         \
      "Collectives for which the driver, the cache or a link limit refused a mapping")             \
    X(FALLBACK_COLL_RESOURCES, fallback_coll_resources, false,                                     \
      "Collectives for which there was no scratch memory, kernel or slot")                         \
    X(FALLBACK_UNEXPORTABLE, fallback_unexportable, false,                                         \
      "Messages from memory that has no IPC handle (pools, managed memory, VMM)")                  \
    X(FALLBACK_EXPORT_FAILED, fallback_export_failed, false,                                       \
      "Messages whose source the driver would not export")                                         \
    X(FALLBACK_OPEN_FAILED, fallback_open_failed, false,                                           \
      "Messages for which the driver would not map the peer's memory")                             \
    X(FALLBACK_CACHE_FULL, fallback_cache_full, false,                                             \
      "Messages whose source did not fit in the cache")                                            \
    X(FALLBACK_NO_RING, fallback_no_ring, false, "Messages for which there was no device ring")    \
    X(FALLBACK_SLOW_LINK, fallback_slow_link, false,                                               \
      "Messages above the limit for the link between their two devices")                           \
    X(FALLBACK_COPY_FAILED, fallback_copy_failed, false,                                           \
      "Messages whose device-to-device copy the driver refused")                                   \
    X(FALLBACK_SINGLE_COPY, fallback_single_copy, false,                                           \
      "Large host messages copied twice, because the sender's memory cannot be read")              \
    X(FALLBACK_FRAGMENTED, fallback_fragmented, false,                                             \
      "Large device messages sent in fragments: not contiguous, buffered or truncated")            \
    X(FALLBACK_UNPACKED, fallback_unpacked, false,                                                 \
      "Messages with gaps that found no temporary, or that one kernel cannot reach")               \
    X(FALLBACK_OTHER_TRANSPORT, fallback_other_transport, false,                                   \
      "Device messages that another transport was given on the host")                              \
    X(CACHE_HITS, cache_hits, false, "Lookups that found the peer's allocation mapped")            \
    X(CACHE_MISSES, cache_misses, false, "Lookups that did not")                                   \
    X(CACHE_OPENS, cache_opens, false, "Peer allocations mapped")                                  \
    X(CACHE_EVICTIONS, cache_evictions, false, "Mappings closed to make room")                     \
    X(CACHE_RELEASES, cache_releases, false, "Mappings closed because the owner freed them")       \
    X(CACHE_EARLY_CLOSES, cache_early_closes, false, "Mappings closed before an expected free")    \
    X(CACHE_BYTES, cache_bytes, true, "Bytes of peer memory mapped now, by driver block")          \
    X(CACHE_ENTRIES, cache_entries, true, "Peer allocations mapped now")                           \
    X(CACHE_PEAK_BYTES, cache_peak_bytes, true, "Most bytes of peer memory mapped at once")        \
    X(CACHE_PEAK_ENTRIES, cache_peak_entries, true, "Most peer allocations mapped at once")        \
    X(FREES_HOOKED, frees_hooked, false, "Frees of exported memory seen as they happened")         \
    X(FREES_WATCHED, frees_watched, false, "Frees of exported memory noticed afterwards")          \
    X(FREE_TIMEOUTS, free_timeouts, false, "Frees that stopped waiting for a peer at the limit")   \
    X(RING_BYTES, ring_bytes, true, "Bytes of device memory in this rank's rings")

#define GPUIPC_COUNTER_SYMBOL(symbol, name, level, description) GPUIPC_COUNT_##symbol,
typedef enum {
    GPUIPC_COUNTERS(GPUIPC_COUNTER_SYMBOL) GPUIPC_COUNTER_TOTAL
} gpuipc_counter_t;
#undef GPUIPC_COUNTER_SYMBOL

typedef struct {
    _Atomic uint64_t value[GPUIPC_COUNTER_TOTAL];
} gpuipc_counters_t;

static inline void gpuipc_count(gpuipc_counters_t *counters, gpuipc_counter_t which,
                                uint64_t amount)
{
    if (amount != 0) {
        atomic_fetch_add_explicit(&counters->value[which], amount, memory_order_relaxed);
    }
}

static inline uint64_t gpuipc_counter(const gpuipc_counters_t *counters, gpuipc_counter_t which)
{
    return atomic_load_explicit(&counters->value[which], memory_order_relaxed);
}

static inline void gpuipc_counter_set(gpuipc_counters_t *counters, gpuipc_counter_t which,
                                      uint64_t value)
{
    atomic_store_explicit(&counters->value[which], value, memory_order_relaxed);
}

#endif
