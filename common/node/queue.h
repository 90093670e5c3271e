/*
 * A queue of records in shared memory: any thread of any process writes, and its owner reads, one
 * thread at a time. It has no lock. A reader polls one cache line however many writers there are,
 * and a reader that is away fills only its own queue.
 *
 * Each record takes a cell. A body too large for the cell also takes a stretch of the byte ring
 * that follows the cells. One compare-and-swap reserves both. Records are read in the order of
 * reservation, so a writer must not block between reserve and publish.
 */
#ifndef GPUIPC_NODE_QUEUE_H
#define GPUIPC_NODE_QUEUE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A peer's answer comes after the record that it answers, but ThreadSanitizer cannot see an order
 * that another process makes. So it is told that a record is read after every earlier publication.
 * The address only names this order, and is one that a program can name too.
 */
#ifdef __SANITIZE_THREAD__
#    include <sanitizer/tsan_interface.h>
#    define GPUIPC_QUEUE_ORDER(side) __tsan_##side((void *) __tsan_release)
#else
#    define GPUIPC_QUEUE_ORDER(side) ((void) 0)
#endif

/* Covers the 128-byte lines of some Arm processors, and the paired prefetch of x86-64. */
#define GPUIPC_CACHE_LINE 128

enum {
    GPUIPC_QUEUE_INLINE = 104
};

typedef struct {
    /* One more than the record's number, once it is published. */
    alignas(GPUIPC_CACHE_LINE) _Atomic uint32_t stamp;
    uint32_t size;
    uint32_t bytes_end;
    /* The writer's, between reserve and publish. */
    uint16_t tag;
    uint16_t device_mark;
    uint64_t sender;
    unsigned char body[GPUIPC_QUEUE_INLINE];
} gpuipc_record_t;

/* A position is a record number in the upper half and a byte count in the lower; both wrap. */
typedef struct {
    uint32_t cell_count;
    uint32_t byte_count;
    alignas(GPUIPC_CACHE_LINE) _Atomic uint64_t tail;
    /* The writers' copy of `head`, which spares them the reader's cache line. */
    _Atomic uint64_t head_seen;
    alignas(GPUIPC_CACHE_LINE) _Atomic uint64_t head;
    gpuipc_record_t cells[];
} gpuipc_queue_t;

typedef struct {
    gpuipc_record_t *record;
    void *body;
    uint32_t number;
} gpuipc_reservation_t;

/* Both counts are powers of two; `byte_count` may be 0. */
size_t gpuipc_queue_footprint(uint32_t cell_count, uint32_t byte_count);
/* The memory must be zero. */
void gpuipc_queue_init(gpuipc_queue_t *queue, uint32_t cell_count, uint32_t byte_count);

/* False when the queue is full. A body of up to half the byte ring always fits an empty queue. */
bool gpuipc_queue_reserve(gpuipc_queue_t *queue, size_t size, gpuipc_reservation_t *reservation);

static inline void gpuipc_queue_publish(const gpuipc_reservation_t *reservation)
{
    GPUIPC_QUEUE_ORDER(release);
    atomic_store_explicit(&reservation->record->stamp, reservation->number + 1,
                          memory_order_release);
}

/* The oldest record, or NULL. Any thread may ask; the answer holds only for the reader. */
static inline gpuipc_record_t *gpuipc_queue_peek(gpuipc_queue_t *queue)
{
    uint32_t number = (uint32_t) (atomic_load_explicit(&queue->head, memory_order_relaxed) >> 32);
    gpuipc_record_t *record = &queue->cells[number & (queue->cell_count - 1)];
    if (atomic_load_explicit(&record->stamp, memory_order_acquire) != number + 1) {
        return NULL;
    }
    GPUIPC_QUEUE_ORDER(acquire);
    return record;
}

void *gpuipc_queue_body(gpuipc_queue_t *queue, gpuipc_record_t *record);
void gpuipc_queue_pop(gpuipc_queue_t *queue, const gpuipc_record_t *record);

/* False also while a record is reserved and not yet published. */
bool gpuipc_queue_is_empty(gpuipc_queue_t *queue);

/* The position after the latest record, and whether the reader has come that far. */
uint64_t gpuipc_queue_end(gpuipc_queue_t *queue);
bool gpuipc_queue_has_reached(gpuipc_queue_t *queue, uint64_t position);

#endif
