/* Tables of irregular layouts, and their copies on devices. Any thread may use one that it holds.
 */
#ifndef GPUIPC_LAYOUT_TABLE_H
#define GPUIPC_LAYOUT_TABLE_H

#include "gpu/layout.h"
#include "layout/temporaries.h"

/*
 * Adds the next block, and may move the table. NULL starts one, which the caller holds. False if
 * there is no memory; the table is then as it was.
 */
bool gpuipc_table_append(gpuipc_table_t **table, int64_t place, uint64_t size);

static inline uint64_t gpuipc_table_bytes(const gpuipc_table_t *table)
{
    return table->count * sizeof(gpuipc_block_t);
}

static inline void gpuipc_table_hold(gpuipc_table_t *table)
{
    atomic_fetch_add(&table->holders, 1);
}

/* The last holder frees it and its copies. The table may be NULL. */
void gpuipc_table_release(gpuipc_temporaries_t *temporaries, gpuipc_table_t *table);

/* Lets a kernel in that workspace read the layout's table, if it has one. Sets the error on
 * failure. */
bool gpuipc_table_bring(gpuipc_temporaries_t *temporaries, const gpuipc_workspace_t *workspace,
                        gpuipc_layout_t *layout);

#endif
