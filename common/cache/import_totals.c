#include "cache/import_totals.h"

#include <stdlib.h>

/* It exists for as long as one of its driver blocks does. */
typedef struct {
    gpuipc_hash_item_t item;
    uint64_t token;
    size_t references;
    uint64_t bytes[GPUIPC_TALLIES];
} owner_t;

struct gpuipc_driver_block {
    gpuipc_hash_item_t item;
    owner_t *owner;
    uint64_t id;
    uint64_t size;
    size_t references;
    size_t mappings[GPUIPC_TALLIES];
};

bool gpuipc_import_totals_init(gpuipc_import_totals_t *totals)
{
    return gpuipc_hash_init(&totals->driver_blocks) && gpuipc_hash_init(&totals->owners);
}

void gpuipc_import_totals_destroy(gpuipc_import_totals_t *totals)
{
    gpuipc_hash_destroy(&totals->owners);
    gpuipc_hash_destroy(&totals->driver_blocks);
}

static owner_t *get_owner(gpuipc_import_totals_t *totals, uint64_t token)
{
    uint64_t hash = gpuipc_hash_of(token, 0);
    const gpuipc_hash_item_t *item = NULL;
    while ((item = gpuipc_hash_find(&totals->owners, hash, item)) != NULL) {
        owner_t *owner = GPUIPC_CONTAINER(item, owner_t, item);
        if (owner->token == token) {
            owner->references++;
            return owner;
        }
    }
    owner_t *owner = malloc(sizeof(*owner));
    if (owner != NULL) {
        *owner = (owner_t){.token = token, .references = 1};
        gpuipc_hash_insert(&totals->owners, &owner->item, hash);
    }
    return owner;
}

static void put_owner(gpuipc_import_totals_t *totals, owner_t *owner)
{
    if (--owner->references == 0) {
        gpuipc_hash_remove(&totals->owners, &owner->item);
        free(owner);
    }
}

gpuipc_driver_block_t *gpuipc_driver_block_get(gpuipc_import_totals_t *totals, uint64_t token,
                                               const gpuipc_export_t *exported)
{
    uint64_t hash = gpuipc_hash_of(token, exported->block_id);
    const gpuipc_hash_item_t *item = NULL;
    while ((item = gpuipc_hash_find(&totals->driver_blocks, hash, item)) != NULL) {
        gpuipc_driver_block_t *driver_block = GPUIPC_CONTAINER(item, gpuipc_driver_block_t, item);
        if (driver_block->owner->token == token && driver_block->id == exported->block_id) {
            driver_block->references++;
            return driver_block;
        }
    }
    gpuipc_driver_block_t *driver_block = malloc(sizeof(*driver_block));
    owner_t *owner = driver_block != NULL ? get_owner(totals, token) : NULL;
    if (owner == NULL) {
        free(driver_block);
        return NULL;
    }
    *driver_block = (gpuipc_driver_block_t){
        .owner = owner, .id = exported->block_id, .size = exported->block_size, .references = 1};
    gpuipc_hash_insert(&totals->driver_blocks, &driver_block->item, hash);
    return driver_block;
}

void gpuipc_driver_block_put(gpuipc_import_totals_t *totals, gpuipc_driver_block_t *driver_block)
{
    if (--driver_block->references == 0) {
        gpuipc_hash_remove(&totals->driver_blocks, &driver_block->item);
        put_owner(totals, driver_block->owner);
        free(driver_block);
    }
}

void gpuipc_import_totals_add(gpuipc_import_totals_t *totals, gpuipc_tally_t tally,
                              gpuipc_driver_block_t *driver_block)
{
    totals->entries[tally]++;
    if (driver_block->mappings[tally]++ == 0) {
        totals->bytes[tally] += driver_block->size;
        driver_block->owner->bytes[tally] += driver_block->size;
    }
}

void gpuipc_import_totals_remove(gpuipc_import_totals_t *totals, gpuipc_tally_t tally,
                                 gpuipc_driver_block_t *driver_block)
{
    totals->entries[tally]--;
    if (--driver_block->mappings[tally] == 0) {
        totals->bytes[tally] -= driver_block->size;
        driver_block->owner->bytes[tally] -= driver_block->size;
    }
}

uint64_t gpuipc_import_totals_of_owner(const gpuipc_driver_block_t *driver_block,
                                       gpuipc_tally_t tally)
{
    return driver_block->owner->bytes[tally];
}
