#include "counters.h"

#include "gpu_backend.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "btl_gpuipc_"
#define MAX_COUNTERS 128
#define MAX_NAME 96

typedef struct {
    char name[MAX_NAME];
    MPI_T_pvar_handle handle;
    uint64_t mark;
} counter_t;

static bool opened;
static MPI_T_pvar_session session;
static counter_t counters[MAX_COUNTERS];
static int counter_count;

static void adopt_if_ours(int index)
{
    char name[MAX_NAME];
    int name_size = sizeof name;
    int text_size = 0;
    int ignored = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_T_enum values = MPI_T_ENUM_NULL;
    if (MPI_T_pvar_get_info(index, name, &name_size, &ignored, &ignored, &type, &values, NULL,
                            &text_size, &ignored, &ignored, &ignored, &ignored) != MPI_SUCCESS ||
        strncmp(name, PREFIX, strlen(PREFIX)) != 0) {
        return;
    }
    counter_t *counter = &counters[counter_count];
    int elements = 0;
    if (counter_count == MAX_COUNTERS || type != MPI_UNSIGNED_LONG_LONG ||
        MPI_T_pvar_handle_alloc(session, index, NULL, &counter->handle, &elements) != MPI_SUCCESS ||
        elements != 1) {
        gpu_die("cannot read %s as one unsigned long long", name);
    }
    snprintf(counter->name, sizeof counter->name, "%s", name + strlen(PREFIX));
    counter_count++;
}

static void open_session(void)
{
    if (opened) {
        return;
    }
    opened = true;
    int level = MPI_THREAD_SINGLE;
    int count = 0;
    /* Open MPI takes the level that is asked of MPI_T for the whole library's. */
    MPI_Query_thread(&level);
    if (MPI_T_init_thread(level, &level) != MPI_SUCCESS ||
        MPI_T_pvar_session_create(&session) != MPI_SUCCESS ||
        MPI_T_pvar_get_num(&count) != MPI_SUCCESS) {
        gpu_die("cannot open an MPI_T session");
    }
    for (int index = 0; index < count; index++) {
        adopt_if_ours(index);
    }
}

static uint64_t value_of(const counter_t *counter)
{
    unsigned long long value = 0;
    if (MPI_T_pvar_read(session, counter->handle, &value) != MPI_SUCCESS) {
        gpu_die("cannot read " PREFIX "%s", counter->name);
    }
    return value;
}

static const counter_t *find(const char *name)
{
    open_session();
    for (int i = 0; i < counter_count; i++) {
        if (strcmp(counters[i].name, name) == 0) {
            return &counters[i];
        }
    }
    return NULL;
}

static const counter_t *require(const char *name)
{
    const counter_t *counter = find(name);
    if (counter == NULL) {
        gpu_die("there is no counter " PREFIX "%s (gpuipc shows %d)", name, counter_count);
    }
    return counter;
}

bool counter_try_read(const char *name, uint64_t *value)
{
    const counter_t *counter = find(name);
    if (counter != NULL) {
        *value = value_of(counter);
    }
    return counter != NULL;
}

uint64_t counter_read(const char *name)
{
    return value_of(require(name));
}

void counters_mark(void)
{
    open_session();
    for (int i = 0; i < counter_count; i++) {
        counters[i].mark = value_of(&counters[i]);
    }
}

uint64_t counter_delta(const char *name)
{
    const counter_t *counter = require(name);
    return value_of(counter) - counter->mark;
}

uint64_t counter_total(const char *name)
{
    uint64_t total = counter_delta(name);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

void counters_print(FILE *stream, int rank)
{
    if (counter_count == 0) {
        return;
    }
    char line[MAX_COUNTERS * (MAX_NAME + 24)] = "";
    size_t used = 0;
    for (int i = 0; i < counter_count; i++) {
        long long change = (long long) (value_of(&counters[i]) - counters[i].mark);
        if (change != 0) {
            used += (size_t) snprintf(line + used, sizeof line - used, " %s%+lld", counters[i].name,
                                      change);
        }
    }
    fprintf(stream, "rank %d, counters since the mark:%s\n", rank, line);
}

void counters_close(void)
{
    if (opened) {
        MPI_T_pvar_session_free(&session);
        MPI_T_finalize();
    }
    opened = false;
    counter_count = 0;
}
