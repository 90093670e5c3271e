/*
 * Keeps the emulator from running this process's queued copies, so that a test can act while one
 * is under way. A hold ends by itself after the given time, for a call that waits for the copy.
 */
#ifndef GPUIPC_TEST_HOLD_H
#define GPUIPC_TEST_HOLD_H

#include "check.h"

/* Starts a hold of the copies with that many bytes or more. With 0 it takes in kernels. */
void hold_copies(size_t least_bytes, double seconds);
/* Makes progress until the hold stops that many streams at once. False after that time. */
bool hold_await_streams(int count, double seconds);
/*
 * Starts a hold, and calls MPI_Test until it returns with a copy queued. False when the hold ends
 * first. The request must not complete, so it has to be one that needs a copy.
 */
bool hold_next_copy(MPI_Request *request, double seconds);
/* Whether a copy is queued, and still kept from running. */
bool hold_has_copy(void);
void hold_end(void);

#endif
