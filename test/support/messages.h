/*
 * Patterned messages between the ranks of MPI_COMM_WORLD.
 *
 * A turn is a number that all ranks agree on; with the sender's rank it gives the pattern's seed.
 * next_turn, and the functions that take a turn by themselves, are called by every rank in the
 * same order, from one thread. The others are safe on any thread.
 */
#ifndef GPUIPC_TEST_MESSAGES_H
#define GPUIPC_TEST_MESSAGES_H

#include "check.h"

/* One size for each way in which a device message can travel. */
#define EAGER_SIZE ((size_t) 64)
#define BOUNCE_SIZE (64 * KIB + 1)
#define LARGE_SIZE (3 * MIB + 5)

int next_rank(void);
int previous_rank(void);

uint64_t next_turn(void);
/* Takes `count` turns, and returns the first. */
uint64_t next_turns(size_t count);
uint64_t seed_of(uint64_t turn, int sender);

/* The whole buffer, as bytes. The data is left alone. */
void send_buffer(gpu_buffer_t buffer, int to, int tag);
void receive_buffer(gpu_buffer_t buffer, int from, int tag);
void start_send(gpu_buffer_t buffer, int to, int tag, MPI_Request *request);
void start_receive(gpu_buffer_t buffer, int from, int tag, MPI_Request *request);
void wait_all(size_t count, MPI_Request *requests);
/* Keeps MPI making progress for a while. */
void progress_for(double seconds);

/* Fills `out` and sends it, while it receives into `in` and checks that. */
void swap_in_turn(uint64_t turn, gpu_buffer_t out, int to, gpu_buffer_t in, int from, int tag);

/* Takes a turn: `from` fills its buffer and sends it; `to` receives into its own and checks it. */
void pass_message(int from, int to, gpu_buffer_t buffer);
/* The same with a buffer that each rank makes and frees. */
void pass_fresh_message(int from, gpu_kind_t source, int to, gpu_kind_t destination, size_t size);
/* Takes a turn: each rank sends `out` to the next, and checks what comes from the previous. */
void pass_around(gpu_buffer_t out, gpu_buffer_t in);
/* The same `count` times, by a persistent receive and send that the caller made. Frees those. */
void pass_around_by_requests(MPI_Request requests[2], gpu_buffer_t out, gpu_buffer_t in, int count);
/* As pass_around, with buffers that each rank makes and frees. */
void pass_fresh_around(gpu_kind_t source, gpu_kind_t destination, size_t size);

#endif
