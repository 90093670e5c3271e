/* The emulated machine, as the GPUIPC_EMULATOR_* variables describe it. There is one description a
 * process, read at first use and constant from then on. A value that makes no sense ends the
 * process with a message, since a test would otherwise run on a machine that it did not ask for.
 *
 * A "card" is a GPU's number in the machine; a "device" is its ordinal among the visible ones. */
#ifndef EMULATOR_CONFIG_H
#define EMULATOR_CONFIG_H

#include "core/base.h"

enum {
    EMU_MAX_CARDS = 16,
    EMU_UUID_SIZE = 16,
    EMU_UUID_TEXT_SIZE = 41
};

/* The largest card, and so the largest allocation. */
#define EMU_MAX_MEMORY ((size_t) 1 << 40)

struct emu_config {
    int cards;
    size_t memory;
    uint64_t delay_ns;
    bool peer_access[EMU_MAX_CARDS][EMU_MAX_CARDS];
    bool ipc;
    bool mps;
    bool nvlink;
    uint64_t node_key;
    uint64_t uuid_seed;
};

const struct emu_config *emu_config(void);

/* The value of GPUIPC_EMULATOR_<name>, or NULL when it is unset or empty. */
const char *emu_setting(const char *name);
_Noreturn void emu_bad_setting(const char *name, const char *expected);

void emu_card_uuid(int card, unsigned char uuid[EMU_UUID_SIZE]);
void emu_card_uuid_text(int card, char text[EMU_UUID_TEXT_SIZE]);

/* The one card whose UUID, in the form "GPU-...", starts with these characters; otherwise -1. */
int emu_card_by_uuid(const char *text, size_t length);

#endif
