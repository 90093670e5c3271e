/*
 * Whether the Open MPI that has loaded the plugin is one that it was built for. The loader does not
 * tell. Until this has passed, nothing may touch a structure that differs between builds.
 */
#ifndef GPUIPC_ABI_CHECK_H
#define GPUIPC_ABI_CHECK_H

#include <stdbool.h>

/* Also fails in a copy of the plugin that is not the BTL's file. Tells the user why, once. */
bool gpuipc_abi_check(void);

#endif
