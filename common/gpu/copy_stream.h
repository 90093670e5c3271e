/*
 * A workspace's streams with the copies that are in flight on them, which start in order on each.
 * The workspace's lock for streams guards them, and any thread may submit and poll.
 *
 * Each stream has a sibling for every other device that its copies have reached. So all links work
 * at once, and no copy waits behind one on another link.
 *
 * Starting a copy costs microseconds, and so does an event. So small copies that find the stream
 * busy wait for the next poll and go in one kernel; and only some copies get an event, and only
 * once another follows. The stream itself tells of the last. Small ones go to the kernel that
 * lingers instead, if that runs.
 */
#ifndef GPUIPC_GPU_COPY_STREAM_H
#define GPUIPC_GPU_COPY_STREAM_H

#include "gpu/layout.h"
#include "gpu/workspace.h"
#include "util/fifo.h"

typedef struct gpuipc_op {
    /* The caller sets it. It is called with no lock held, on any thread. */
    void (*ended)(struct gpuipc_op *op);
    gpuipc_fifo_item_t item;
    /* An event right behind this copy, or NULL. */
    void *marker;
} gpuipc_op_t;

typedef struct {
    void *to;
    void *from;
    size_t size;
    /* By the device's `copy_in`, whose conditions the caller has checked. */
    bool avoid_turn;
    /* A kernel in the stream's context can reach both sides, and may be launched for it. */
    bool for_kernel;
    /* One can reach them, and may do the copy if it runs already. */
    bool may_linger;
    /* A peer idles until its end is seen, so it gets an event sooner. */
    bool is_awaited;
    /* The device of a side that a peer owns, or NULL. */
    const gpuipc_device_info_t *remote;
} gpuipc_copy_t;

/* These two are called inside the workspace's context. */
void gpuipc_copy_streams_create(gpuipc_workspace_t *workspace);
void gpuipc_copy_streams_destroy(gpuipc_workspace_t *workspace);
/* Frees their host memory, whether or not the context has ended. */
void gpuipc_copy_streams_free(gpuipc_workspace_t *workspace);

/* Unless this fails, a poll calls the op's `ended`, which may happen before this returns. */
gpuipc_status_t gpuipc_workspace_submit(gpuipc_workspace_t *workspace, uint32_t stream,
                                        gpuipc_op_t *op, const gpuipc_copy_t *copy);
/*
 * The same for what gpuipc_packed_copy gives; `remote` is the device of a message's
 * source, or NULL for a temporary. Without kernels each block
 * is copied by itself. A failure ends the job.
 */
void gpuipc_workspace_submit_packing(gpuipc_workspace_t *workspace, uint32_t stream,
                                     gpuipc_op_t *op, const gpuipc_layout_copy_t *copy,
                                     const gpuipc_device_info_t *remote);
/* `streams` has a bit for each. Never waits, and returns how many copies have ended. */
int gpuipc_workspace_poll(gpuipc_workspace_t *workspace, uint32_t streams);

#endif
