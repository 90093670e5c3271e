/*
 * The wrap of the table through which Open MPI recognizes and copies device memory. Its own
 * functions use one stream for good, which dies with its context; leave a context current on
 * threads that had none; wait for a turn on a shared card; and copy one block at a time.
 *
 * In 4.1 a transport is meant to fill that table. 5.0 made it the global `opal_accelerator`. The
 * switch is `wrap_accelerator`.
 */
#ifndef GPUIPC_WRAPS_DEVICE_COPIES_H
#define GPUIPC_WRAPS_DEVICE_COPIES_H

#include "compat/btl.h"
#include "layout/packing.h"

/* The caller serialises these two. Both may be called more than once. */
void gpuipc_device_copies_wrap(void);
void gpuipc_device_copies_restore(void);

/* Whether we see every receive buffer when it is posted. */
bool gpuipc_receives_are_noted(void);

/* The device address that this thread last had checked. */
const void *gpuipc_last_checked_address(void);

typedef struct {
    char *bytes;
    size_t size;
    /* A single copy that fills it is not made, only noted. */
    bool puts_off;
    /* These are of a delivery. There are no segments while a fragment is packed. */
    mca_btl_base_tag_t tag;
    const mca_btl_base_segment_t *segments;
    size_t segment_count;
} gpuipc_fragment_t;

/*
 * While a thread packs or delivers a fragment, the copies of its blocks are collected. The object
 * is on that thread's stack, and needs no clearing.
 */
typedef struct gpuipc_fragment_copies {
    const gpuipc_fragment_t *fragment;
    /* Of the copy that was put off, or NULL. */
    const void *source;
    struct gpuipc_fragment_copies *outer;
    /* The rest is set at the first copy, which a host message never makes. */
    bool has_begun;
    bool collects;
    gpuipc_packing_t packing;
} gpuipc_fragment_copies_t;

void gpuipc_fragment_begin(gpuipc_fragment_copies_t *copies, const gpuipc_fragment_t *fragment);
void gpuipc_fragment_end(gpuipc_fragment_copies_t *copies);

#endif
