/* The bytes that this process's kernels and copies have moved, by pair of cards and direction. The
 * driver lock guards the counts. */
#ifndef EMULATOR_TRAFFIC_H
#define EMULATOR_TRAFFIC_H

#include "core/base.h"

/* The count, for the caller to add to. */
uint64_t *emu_traffic(int from_card, int to_card);

/* For tests; it takes the lock itself. It gives 0 for a card that the machine lacks. */
EMU_EXPORT uint64_t gpuipc_emulator_link_bytes(int from_card, int to_card);

#endif
