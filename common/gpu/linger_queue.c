#include "gpu/linger_queue.h"

#include "util/size.h"

#include <string.h>

bool gpuipc_linger_queue_add(gpuipc_workspace_t *workspace, gpuipc_linger_queue_t *queue,
                             gpuipc_fifo_item_t *item, const gpuipc_batch_entry_t *copy)
{
    if (queue->count == 0 ? !gpuipc_linger_give(workspace, copy, 1)
                          : queue->count == GPUIPC_BATCH_MAX ||
                                !gpuipc_linger_suits(workspace, copy, GPUIPC_JOB_MOST_COPIES)) {
        return false;
    }
    queue->given += queue->count == 0;
    queue->copies[queue->count++] = *copy;
    gpuipc_fifo_push(&queue->items, item);
    return true;
}

bool gpuipc_linger_queue_advance(gpuipc_workspace_t *workspace, gpuipc_linger_queue_t *queue,
                                 gpuipc_fifo_t *ended)
{
    gpuipc_job_outcome_t outcome = gpuipc_linger_look(workspace);
    if (outcome == GPUIPC_JOB_UNDER_WAY) {
        return true;
    }
    uint32_t done = outcome == GPUIPC_JOB_DONE ? queue->given : 0;
    for (uint32_t i = 0; i < done; i++) {
        gpuipc_fifo_push(ended, gpuipc_fifo_pop(&queue->items));
    }
    queue->count -= done;
    memmove(queue->copies, queue->copies + done, queue->count * sizeof(*queue->copies));
    uint32_t next = (uint32_t) gpuipc_min(queue->count, GPUIPC_JOB_MOST_COPIES);
    queue->given = next > 0 && gpuipc_linger_give(workspace, queue->copies, next) ? next : 0;
    return queue->given == next;
}
