#include "compat/datatype_tables.h"

#include "opal/datatype/opal_convertor.h"

#include "compat/attributes.h"
#include "runtime.h"
#include "util/list.h"

enum {
    /* Tables take at most this part of the temporaries. */
    SHARE = 8,
    BLOCKS_AT_ONCE = 256
};

/* The attribute's value. */
typedef struct {
    gpuipc_list_item_t item;
    ompi_datatype_t *type;
    /* NULL if it was evicted, or is too long. */
    gpuipc_table_t *table;
    bool is_too_long;
} entry_t;

/* Taken to make the key or a table. */
static gpuipc_lock_t making_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP);
static _Atomic int key = MPI_KEYVAL_INVALID;
/* Guards the rest. The entries with a table are in the order of their use. */
static gpuipc_lock_t lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_QUEUE);
static gpuipc_list_t with_table;
static gpuipc_list_t without_table;
static uint64_t kept_bytes;

static uint64_t limit(void)
{
    return gpuipc_runtime.env.settings.temporaries_size / SHARE;
}

static void count_kept(uint64_t bytes)
{
    kept_bytes += bytes;
    gpuipc_count(&gpuipc_runtime.counters, GPUIPC_COUNT_TABLE_BYTES, bytes);
}

/* Under the lock. */
static void drop_table(entry_t *entry)
{
    if (entry->table != NULL) {
        count_kept(-gpuipc_table_bytes(entry->table));
        gpuipc_table_release(gpuipc_runtime.temporaries, entry->table);
        entry->table = NULL;
    }
    gpuipc_list_move_to_end(&without_table, &entry->item);
}

static int forget(MPI_Datatype type, int keyval, void *value, void *state)
{
    (void) type;
    (void) keyval;
    (void) state;
    entry_t *entry = value;
    gpuipc_lock(&lock);
    drop_table(entry);
    gpuipc_list_remove(&entry->item);
    gpuipc_unlock(&lock);
    free(entry);
    return MPI_SUCCESS;
}

static gpuipc_table_t *flatten(const opal_datatype_t *type)
{
    gpuipc_table_t *table = NULL;
    /* A debug build takes an address below 0 for a fault. */
    intptr_t base = type->true_lb < 0 ? -type->true_lb : 0;
    opal_convertor_t *convertor = opal_convertor_create(0, 0);
    bool fits = convertor != NULL &&
                opal_convertor_copy_and_prepare_for_send(
                    ompi_mpi_local_convertor, type, 1, (void *) base, 0, convertor) == OPAL_SUCCESS;
    for (bool is_whole = false; fits && !is_whole;) {
        struct iovec blocks[BLOCKS_AT_ONCE];
        uint32_t count = BLOCKS_AT_ONCE;
        size_t bytes = 0;
        is_whole = opal_convertor_raw(convertor, blocks, &count, &bytes) != 0;
        for (uint32_t i = 0; i < count && fits; i++) {
            fits = blocks[i].iov_len == 0 ||
                   (gpuipc_table_append(&table, (intptr_t) blocks[i].iov_base - base,
                                        blocks[i].iov_len) &&
                    gpuipc_table_bytes(table) <= limit());
        }
    }
    if (convertor != NULL) {
        OBJ_RELEASE(convertor);
    }
    if (!fits || table == NULL || table->blocks[table->count].first_byte != type->size) {
        gpuipc_table_release(gpuipc_runtime.temporaries, table);
        return NULL;
    }
    return table;
}

static entry_t *find_entry(ompi_datatype_t *type)
{
    void *value = NULL;
    return key != MPI_KEYVAL_INVALID && gpuipc_type_get(type, key, &value) ? value : NULL;
}

/* False if the table is still to be made. */
static bool hold_table(entry_t *entry, gpuipc_table_t **table)
{
    if (entry == NULL) {
        return false;
    }
    gpuipc_lock(&lock);
    if ((*table = entry->table) != NULL) {
        gpuipc_table_hold(*table);
        gpuipc_list_move_to_end(&with_table, &entry->item);
    }
    bool is_known = *table != NULL || entry->is_too_long;
    gpuipc_unlock(&lock);
    return is_known;
}

static entry_t *add_entry(ompi_datatype_t *type)
{
    int made = key;
    entry_t *entry = gpuipc_must_allocate(&gpuipc_runtime.env, sizeof(*entry));
    entry->type = type;
    if ((made == MPI_KEYVAL_INVALID && !gpuipc_type_key_create(forget, &made)) ||
        !gpuipc_type_set(type, made, entry)) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "Open MPI could not set an attribute of a type");
    }
    key = made;
    return entry;
}

static gpuipc_table_t *make_table(entry_t *entry)
{
    gpuipc_table_t *table = flatten(&entry->type->super);
    gpuipc_lock(&lock);
    entry->table = table;
    entry->is_too_long = table == NULL;
    gpuipc_list_move_to_end(table != NULL ? &with_table : &without_table, &entry->item);
    if (table != NULL) {
        gpuipc_table_hold(table);
        count_kept(gpuipc_table_bytes(table));
    }
    while (kept_bytes > limit()) {
        drop_table(GPUIPC_CONTAINER(with_table.first, entry_t, item));
    }
    gpuipc_unlock(&lock);
    gpuipc_count_one(&gpuipc_runtime.env, GPUIPC_COUNT_TABLES_MADE);
    return table;
}

gpuipc_table_t *gpuipc_table_of(ompi_datatype_t *type)
{
    gpuipc_table_t *table = NULL;
    if (hold_table(find_entry(type), &table)) {
        return table;
    }
    gpuipc_lock(&making_lock);
    entry_t *entry = find_entry(type);
    if (!hold_table(entry, &table)) {
        table = make_table(entry != NULL ? entry : add_entry(type));
    }
    gpuipc_unlock(&making_lock);
    return table;
}

/* In 4.1 the attributes have ended already. Later a key would keep MPI from ending. */
void gpuipc_datatype_tables_close(void)
{
    while (with_table.first != NULL || without_table.first != NULL) {
        entry_t *entry = GPUIPC_CONTAINER(
            with_table.first != NULL ? with_table.first : without_table.first, entry_t, item);
        if (OMPI_MAJOR_VERSION == 4 ||
            ompi_attr_delete(TYPE_ATTR, entry->type, entry->type->d_keyhash, key, false) !=
                OMPI_SUCCESS) {
            (void) forget(entry->type, key, entry, NULL);
        }
    }
    int made = atomic_exchange(&key, MPI_KEYVAL_INVALID);
    if (OMPI_MAJOR_VERSION != 4 && made != MPI_KEYVAL_INVALID) {
        (void) ompi_attr_free_keyval(TYPE_ATTR, &made, false);
    }
}
