/*
 * Machines with several GPUs, as the emulator was told to make them. A card is a GPU's number in
 * the machine, and a device its number in this process.
 */
#ifndef GPUIPC_TEST_CARDS_H
#define GPUIPC_TEST_CARDS_H

#include "paths.h"

/* The rank in MPI_COMM_WORLD, before MPI has started. */
int launched_rank(void);
/* Before the driver starts: the process sees only these cards, such as "2,0", in this order. */
void cards_show(const char *list);

/* As test_start, but the ranks take the devices in turn. */
void test_start_on_cards(void);

/* With accelerator/rocm, ob1 makes streams in MPI_Init, on device 0 unless another is chosen. */
bool open_mpi_uses(int device);

bool cards_have_peer_access(int a, int b);
/*
 * The bytes that this process's kernels and copies have moved from one card to another. A kernel's
 * loads go to the card that it runs on, and its stores come from there. Only the emulator knows.
 */
uint64_t gpu_link_bytes(int from_card, int to_card);
/* Adds a message that is too large to be eager, to device memory of another rank. */
void expect_between_cards(paths_t *paths, int from, gpu_kind_t source, int to, size_t size);

#endif
