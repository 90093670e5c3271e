#include "core/traffic.h"

#include "core/config.h"
#include "core/driver.h"

static uint64_t moved[EMU_MAX_CARDS][EMU_MAX_CARDS];

uint64_t *emu_traffic(int from_card, int to_card)
{
    return &moved[from_card][to_card];
}

uint64_t gpuipc_emulator_link_bytes(int from_card, int to_card)
{
    if (from_card < 0 || from_card >= EMU_MAX_CARDS || to_card < 0 || to_card >= EMU_MAX_CARDS) {
        return 0;
    }
    emu_lock();
    uint64_t bytes = moved[from_card][to_card];
    emu_unlock();
    return bytes;
}
