/*
 * How many mappings there are and how many bytes they hold. The driver maps memory by blocks, which
 * small allocations share, so a driver block's bytes count once. The table of imports owns the
 * object, and its lock guards it.
 */
#ifndef GPUIPC_CACHE_IMPORT_TOTALS_H
#define GPUIPC_CACHE_IMPORT_TOTALS_H

#include "device/device.h"
#include "util/hash.h"

/* Opens and closes take time, so everything is counted twice. */
typedef enum {
    /* What the driver may have mapped at this moment. */
    GPUIPC_TALLY_ACTUAL,
    /* What will be mapped once the opens and closes that are decided on have ended. */
    GPUIPC_TALLY_PLANNED,
    GPUIPC_TALLIES
} gpuipc_tally_t;

typedef struct gpuipc_driver_block gpuipc_driver_block_t;

typedef struct {
    gpuipc_hash_t driver_blocks;
    uint64_t entries[GPUIPC_TALLIES];
    uint64_t bytes[GPUIPC_TALLIES];
} gpuipc_import_totals_t;

/* The object must be zero. It is destroyed even if this fails. */
bool gpuipc_import_totals_init(gpuipc_import_totals_t *totals);
void gpuipc_import_totals_destroy(gpuipc_import_totals_t *totals);

/* A reference to the driver block of an allocation of process `token`. NULL if out of memory. */
gpuipc_driver_block_t *gpuipc_driver_block_get(gpuipc_import_totals_t *totals, uint64_t token,
                                               const gpuipc_export_t *exported);
void gpuipc_driver_block_put(gpuipc_import_totals_t *totals, gpuipc_driver_block_t *driver_block);

/* One mapping more, or one fewer, in the driver block. */
void gpuipc_import_totals_add(gpuipc_import_totals_t *totals, gpuipc_tally_t tally,
                              gpuipc_driver_block_t *driver_block);
void gpuipc_import_totals_remove(gpuipc_import_totals_t *totals, gpuipc_tally_t tally,
                                 gpuipc_driver_block_t *driver_block);

#endif
