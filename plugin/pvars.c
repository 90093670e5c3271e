#include "pvars.h"

#include "params.h"

#include "opal/mca/base/mca_base_pvar.h"

typedef struct {
    const char *name;
    bool is_level;
    const char *description;
} counter_t;

#define DESCRIBE(symbol, name, level, description) {#name, level, description},
static const counter_t counters[] = {GPUIPC_COUNTERS(DESCRIBE)};

static int read_counter(const mca_base_pvar_t *pvar, void *value, void *object)
{
    (void) object;
    *(unsigned long long *) value = atomic_load((_Atomic uint64_t *) pvar->ctx);
    return OPAL_SUCCESS;
}

void gpuipc_pvars_register(gpuipc_counters_t *values)
{
    for (int i = 0; i < GPUIPC_COUNTER_TOTAL; i++) {
        (void) mca_base_component_pvar_register(
            &gpuipc_mca_name, counters[i].name, counters[i].description, OPAL_INFO_LVL_4,
            counters[i].is_level ? MCA_BASE_PVAR_CLASS_LEVEL : MCA_BASE_PVAR_CLASS_COUNTER,
            MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL, MCA_BASE_VAR_BIND_NO_OBJECT,
            MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS, read_counter, NULL, NULL,
            (void *) &values->value[i]);
    }
}
