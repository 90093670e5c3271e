/* The parameters. Those that all components obey are named btl_gpuipc, whichever registers them. */
#ifndef GPUIPC_PARAMS_H
#define GPUIPC_PARAMS_H

#include "opal_config.h"

#include "opal/mca/mca.h"

#include "collective/task.h"
#include "device/vendor.h"
#include "util/report.h"
#include "util/settings.h"

/* Names those parameters, and the counters. */
extern const mca_base_component_t gpuipc_mca_name;

typedef struct {
    gpuipc_settings_t engine;
    /* NULL leaves the choice to Open MPI. */
    const gpuipc_vendor_t *vendor;
    /* If this is off, only `summary` has been read besides. */
    bool enable;
    bool wrap_accelerator;
    bool wrap_pml;
    bool device_temporaries;
    bool summary;
    uint64_t eager_limit;
    uint64_t device_eager_limit;
    uint64_t max_send_size;
    uint64_t exclusivity;
    uint64_t coll_priority;
    uint64_t coll_across_nodes;
    gpuipc_collective_settings_t collectives;
} gpuipc_options_t;

/* False if they are registered already. */
bool gpuipc_params_register(void);
void gpuipc_params_register_collectives(const mca_base_component_t *component);
/* Returns NULL and sets the error if a value makes no sense. */
const gpuipc_options_t *gpuipc_params_read(const gpuipc_report_t *report);
/* Before a job can be ended. False, and the error says why, if gpuipc is off or a value is bad. */
bool gpuipc_params_read_early(const gpuipc_vendor_t **vendor);
/* After the others. Sets the error on failure. */
bool gpuipc_params_read_collectives(const gpuipc_report_t *report, gpuipc_options_t *read);
/* Through MPI_T. Once the parameters are read, a write would change nothing. */
void gpuipc_params_allow_writes(bool allowed);

#endif
