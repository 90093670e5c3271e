#include "node/queue.h"

#include <assert.h>

static_assert(sizeof(gpuipc_record_t) == GPUIPC_CACHE_LINE, "a record is one cell");
static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work between processes");

enum {
    BODY_ALIGNMENT = 64
};

static uint32_t number_of(uint64_t position)
{
    return (uint32_t) (position >> 32);
}

static uint64_t position_of(uint32_t number, uint32_t bytes)
{
    return (uint64_t) number << 32 | bytes;
}

static uint32_t stretch_for(uint32_t size)
{
    return size <= GPUIPC_QUEUE_INLINE ? 0
                                       : (size + BODY_ALIGNMENT - 1) & -(uint32_t) BODY_ALIGNMENT;
}

size_t gpuipc_queue_footprint(uint32_t cell_count, uint32_t byte_count)
{
    return sizeof(gpuipc_queue_t) + cell_count * sizeof(gpuipc_record_t) + byte_count;
}

void gpuipc_queue_init(gpuipc_queue_t *queue, uint32_t cell_count, uint32_t byte_count)
{
    queue->cell_count = cell_count;
    queue->byte_count = byte_count;
}

static bool fits(const gpuipc_queue_t *queue, uint64_t head, uint64_t new_tail)
{
    return number_of(new_tail) - number_of(head) <= queue->cell_count &&
           (uint32_t) new_tail - (uint32_t) head <= queue->byte_count;
}

/* A stretch never wraps: where it would, it starts at the ring's beginning. */
static uint64_t advance(const gpuipc_queue_t *queue, uint64_t tail, uint32_t stretch)
{
    uint32_t bytes = (uint32_t) tail;
    uint32_t to_end = queue->byte_count - (bytes & (queue->byte_count - 1));
    return position_of(number_of(tail) + 1, bytes + stretch + (stretch > to_end ? to_end : 0));
}

bool gpuipc_queue_reserve(gpuipc_queue_t *queue, size_t size, gpuipc_reservation_t *reservation)
{
    uint32_t stretch = stretch_for((uint32_t) size);
    uint64_t tail = atomic_load_explicit(&queue->tail, memory_order_relaxed);
    uint64_t next = 0;
    for (;;) {
        next = advance(queue, tail, stretch);
        if (!fits(queue, atomic_load_explicit(&queue->head_seen, memory_order_acquire), next)) {
            uint64_t head = atomic_load_explicit(&queue->head, memory_order_acquire);
            if (!fits(queue, head, next)) {
                /* A stale tail can lie behind the head, which looks like a full queue. */
                uint64_t fresh = atomic_load_explicit(&queue->tail, memory_order_relaxed);
                if (fresh == tail) {
                    return false;
                }
                tail = fresh;
                continue;
            }
            atomic_store_explicit(&queue->head_seen, head, memory_order_release);
        }
        if (atomic_compare_exchange_weak_explicit(&queue->tail, &tail, next, memory_order_relaxed,
                                                  memory_order_relaxed)) {
            break;
        }
    }
    gpuipc_record_t *record = &queue->cells[number_of(tail) & (queue->cell_count - 1)];
    record->size = (uint32_t) size;
    record->bytes_end = (uint32_t) next;
    reservation->record = record;
    reservation->body = gpuipc_queue_body(queue, record);
    reservation->number = number_of(tail);
    return true;
}

void *gpuipc_queue_body(gpuipc_queue_t *queue, gpuipc_record_t *record)
{
    uint32_t stretch = stretch_for(record->size);
    if (stretch == 0) {
        return record->body;
    }
    unsigned char *bytes = (unsigned char *) &queue->cells[queue->cell_count];
    return bytes + ((record->bytes_end - stretch) & (queue->byte_count - 1));
}

void gpuipc_queue_pop(gpuipc_queue_t *queue, const gpuipc_record_t *record)
{
    uint32_t next = atomic_load_explicit(&record->stamp, memory_order_relaxed);
    atomic_store_explicit(&queue->head, position_of(next, record->bytes_end), memory_order_release);
}

bool gpuipc_queue_is_empty(gpuipc_queue_t *queue)
{
    return atomic_load(&queue->head) == atomic_load(&queue->tail);
}

uint64_t gpuipc_queue_end(gpuipc_queue_t *queue)
{
    return atomic_load(&queue->tail);
}

bool gpuipc_queue_has_reached(gpuipc_queue_t *queue, uint64_t position)
{
    uint32_t unread = number_of(position) - number_of(atomic_load(&queue->head));
    return unread == 0 || unread > queue->cell_count;
}
