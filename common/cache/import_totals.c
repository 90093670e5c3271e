#include "cache/import_totals.h"

#include <stdlib.h>

struct gpuipc_driver_block {
    gpuipc_hash_item_t item;
    uint64_t token;
    uint64_t id;
    uint64_t size;
    size_t references;
    size_t mappings[GPUIPC_TALLIES];
};

bool gpuipc_import_totals_init(gpuipc_import_totals_t *totals)
{
    return gpuipc_hash_init(&totals->driver_blocks);
}

void gpuipc_import_totals_destroy(gpuipc_import_totals_t *totals)
{
    gpuipc_hash_destroy(&totals->driver_blocks);
}

gpuipc_driver_block_t *gpuipc_driver_block_get(gpuipc_import_totals_t *totals, uint64_t token,
                                               const gpuipc_export_t *exported)
{
    uint64_t hash = gpuipc_hash_of(token, exported->block_id);
    const gpuipc_hash_item_t *item = NULL;
    while ((item = gpuipc_hash_find(&totals->driver_blocks, hash, item)) != NULL) {
        gpuipc_driver_block_t *driver_block = GPUIPC_CONTAINER(item, gpuipc_driver_block_t, item);
        if (driver_block->token == token && driver_block->id == exported->block_id) {
            driver_block->references++;
            return driver_block;
        }
    }
    gpuipc_driver_block_t *driver_block = malloc(sizeof(*driver_block));
    if (driver_block == NULL) {
        return NULL;
    }
    *driver_block = (gpuipc_driver_block_t){
        .token = token, .id = exported->block_id, .size = exported->block_size, .references = 1};
    gpuipc_hash_insert(&totals->driver_blocks, &driver_block->item, hash);
    return driver_block;
}

void gpuipc_driver_block_put(gpuipc_import_totals_t *totals, gpuipc_driver_block_t *driver_block)
{
    if (--driver_block->references == 0) {
        gpuipc_hash_remove(&totals->driver_blocks, &driver_block->item);
        free(driver_block);
    }
}

void gpuipc_import_totals_add(gpuipc_import_totals_t *totals, gpuipc_tally_t tally,
                              gpuipc_driver_block_t *driver_block)
{
    totals->entries[tally]++;
    if (driver_block->mappings[tally]++ == 0) {
        totals->bytes[tally] += driver_block->size;
    }
}

void gpuipc_import_totals_remove(gpuipc_import_totals_t *totals, gpuipc_tally_t tally,
                                 gpuipc_driver_block_t *driver_block)
{
    totals->entries[tally]--;
    if (--driver_block->mappings[tally] == 0) {
        totals->bytes[tally] -= driver_block->size;
    }
}
