#include "layout/table.h"

typedef struct gpuipc_table_copy {
    const gpuipc_workspace_t *workspace;
    gpuipc_temporary_t temporary;
    struct gpuipc_table_copy *next;
} copy_t;

static bool continues_last(const gpuipc_table_t *table, int64_t place)
{
    const gpuipc_block_t *end = &table->blocks[table->count];
    return table->count > 0 &&
           end[-1].place + end->first_byte - end[-1].first_byte == (uint64_t) place;
}

bool gpuipc_table_append(gpuipc_table_t **table, int64_t place, uint64_t size)
{
    uint64_t count = *table != NULL ? (*table)->count : 0;
    /* The room doubles at each power of two. */
    if ((count & (count - 1)) == 0) {
        gpuipc_table_t *grown =
            realloc(*table, sizeof(*grown) + (2 * count + 2) * sizeof(gpuipc_block_t));
        if (grown == NULL) {
            return false;
        }
        if (count == 0) {
            *grown = (gpuipc_table_t){.holders = 1, .low = place, .high = place};
            grown->blocks[0].first_byte = 0;
        }
        *table = grown;
    }
    gpuipc_table_t *to = *table;
    uint64_t first_byte = to->blocks[count].first_byte;
    if (!continues_last(to, place)) {
        to->blocks[to->count++].place = (uint64_t) place;
        to->bits |= (uint64_t) place | first_byte;
    }
    to->blocks[to->count].first_byte = first_byte + size;
    to->low = place < to->low ? place : to->low;
    to->high = place + (int64_t) size > to->high ? place + (int64_t) size : to->high;
    return true;
}

void gpuipc_table_release(gpuipc_temporaries_t *temporaries, gpuipc_table_t *table)
{
    if (table == NULL || atomic_fetch_sub(&table->holders, 1) > 1) {
        return;
    }
    for (copy_t *copy = table->copies, *next = NULL; copy != NULL; copy = next) {
        next = copy->next;
        gpuipc_temporary_return(temporaries, &copy->temporary);
        free(copy);
    }
    free(table);
}

/* Threads that come together may each make one. */
static copy_t *make_copy(gpuipc_temporaries_t *temporaries, const gpuipc_workspace_t *workspace,
                         gpuipc_table_t *table)
{
    gpuipc_sync_copies_t *sync_copies = &temporaries->engine->sync_copies;
    copy_t *copy = gpuipc_must_allocate(workspace->env, sizeof(*copy));
    if (!gpuipc_temporary_take(temporaries, workspace, false, gpuipc_table_bytes(table),
                               &copy->temporary)) {
        free(copy);
        return NULL;
    }
    gpuipc_sync_copy(sync_copies, NULL, copy->temporary.address, table->blocks,
                     gpuipc_table_bytes(table));
    gpuipc_sync_copies_finish(sync_copies);
    copy->workspace = workspace;
    copy->next = atomic_load(&table->copies);
    while (!atomic_compare_exchange_weak(&table->copies, &copy->next, copy)) {
    }
    return copy;
}

bool gpuipc_table_bring(gpuipc_temporaries_t *temporaries, const gpuipc_workspace_t *workspace,
                        gpuipc_layout_t *layout)
{
    if (layout->table == NULL) {
        return true;
    }
    const copy_t *copy = atomic_load(&layout->table->copies);
    while (copy != NULL && (copy->workspace != workspace || copy->temporary.arena == NULL)) {
        copy = copy->next;
    }
    if (copy == NULL && (copy = make_copy(temporaries, workspace, layout->table)) == NULL) {
        return false;
    }
    layout->blocks = (uintptr_t) copy->temporary.address;
    return true;
}
