/*
 * The Open MPI on PATH: what its ompi_info lists, and what it selects when one rank starts.
 * The caller owns the object. Every text is from malloc, and NULL where it is not known.
 */
#ifndef GPUIPC_TOOLS_OPENMPI_H
#define GPUIPC_TOOLS_OPENMPI_H

#include "util/settings.h"

/* What Open MPI finds in its path for a component that should be a link to the plugin. */
typedef struct {
    char *file;
    bool is_copy;
} component_link_t;

typedef struct {
    /* The output of ompi_info. If it is NULL, `failure` says why, and the next five may be set. */
    char *listing;
    char *version;
    char *prefix;
    char *libdir;
    char *sysconfdir;
    /* The first of Open MPI's own parameters whose value it did not take. */
    char *refused_parameter;

    /* The first file of our plugin's name in the component path. */
    char *plugin_file;
    bool plugin_loads;
    component_link_t coll;
    component_link_t op;
    /* Why the plugin declines this Open MPI. */
    char *plugin_misfit;
    /* Those that decide paths and hooks. Set if the plugin loads and takes its parameters. */
    bool has_settings;
    gpuipc_settings_t settings;

    /* Why MPI_Init failed, and what gpuipc said if it refused a parameter. */
    char *failure;
    char *bad_parameter;
    /* The first name that gpuipc warned of. */
    char *unknown_parameter;
    char *pml;
    char *accelerator;
    /* Not tried under another PML than ob1, nor in 4.1, which does not log that choice. */
    bool ucx_takes_windows;
    bool gpuipc_started;
    /* Why gpuipc has no driver. */
    char *gpuipc_declined;
    bool coll_enabled;
    /* Why coll/gpuipc alone is not used, if it said so. */
    char *coll_declined;
} openmpi_t;

void openmpi_examine(openmpi_t *mpi);
void openmpi_free(openmpi_t *mpi);

/* From malloc, without what a parameter file leaves around it. NULL if there is no such name. */
char *openmpi_parameter(const openmpi_t *mpi, const char *name);
/* The same, for a switch or a size. */
bool openmpi_switch(const openmpi_t *mpi, const char *name, bool otherwise);
uint64_t openmpi_size(const openmpi_t *mpi, const char *name, uint64_t otherwise);
/* Of a BTL, as it would be in a job with GPUs; 0 if there is no such BTL. */
uint64_t openmpi_exclusivity(const openmpi_t *mpi, const char *btl);
bool openmpi_has_component(const openmpi_t *mpi, const char *framework, const char *name);
/* Whether the framework's list of components, which a caret turns round, lets this one run. */
bool openmpi_may_select(const openmpi_t *mpi, const char *framework, const char *name);
bool openmpi_is_4(const openmpi_t *mpi);

/* Loads libmpi and what it needs, such as its hwloc, into this process. Sets the error. */
void *openmpi_load(const openmpi_t *mpi);

#endif
