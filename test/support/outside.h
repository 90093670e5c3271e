/*
 * Lets the ranks of one host wait for each other while they sleep outside MPI, so that a test can
 * hold a rank away from MPI for exactly as long as it needs, whatever the machine's load.
 *
 * The state is one page of atomics that all ranks share. A wait of 30 s fails the test.
 */
#ifndef GPUIPC_TEST_OUTSIDE_H
#define GPUIPC_TEST_OUTSIDE_H

#include <stdbool.h>
#include <stdint.h>

#define OUTSIDE_MAX_RANKS 16

/* These five are collective, and send no message. */
void outside_open(void);
void outside_barrier(void);
/* The only one here that calls MPI: a rank serves the others' transfers while it waits. */
void outside_barrier_with_progress(void);
/* `values` gets one for each rank. */
void outside_gather(uint64_t value, uint64_t *values);
uint64_t outside_sum(uint64_t value);

/* Signals are numbered from 0 to 63, and stay raised. */
void outside_raise(int signal);
bool outside_is_raised(int signal);
void outside_await(int signal);

#endif
