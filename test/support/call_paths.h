/* Which path a collective should have taken, held against gpuipc's counters since the mark. */
#ifndef GPUIPC_TEST_CALL_PATHS_H
#define GPUIPC_TEST_CALL_PATHS_H

#include "calls.h"

/* Whether a collective works on such an allocation itself, and not on a copy in scratch. */
bool call_maps(gpu_kind_t kind, size_t size);

/*
 * After one start of the call; collective over its `reference`. `obstacle` is NULL, or the counter
 * for what else than the arguments keeps the call off the device, such as fallback_coll_settings.
 * Returns whether the call ran on the device.
 */
bool call_check_path(const call_t *call, const char *obstacle);

/* Open, perform, check the path, and close. */
void call_run(call_t call, const char *obstacle);

/* Runs each collective of the communicator in each form, with some of them in place. */
void call_run_all(MPI_Comm comm, gpu_kind_t kind, int count, const char *obstacle);

/* This rank's calls: on the device, staged through the host, and passed to the module below. */
void check_call_counts(uint64_t device, uint64_t staged, uint64_t passed);

#endif
