#include "core/config.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct emu_config config;

const char *emu_setting(const char *name)
{
    char variable[64];
    (void) snprintf(variable, sizeof variable, "GPUIPC_EMULATOR_%s", name);
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

void emu_bad_setting(const char *name, const char *expected)
{
    emu_die("GPUIPC_EMULATOR_%s is \"%s\"; expected %s", name, emu_setting(name), expected);
}

static uint64_t read_number(const char *name, uint64_t fallback, uint64_t most)
{
    const char *text = emu_setting(name);
    if (!text) {
        return fallback;
    }
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char) *text) || *end || value > most) {
        char expected[64];
        (void) snprintf(expected, sizeof expected, "a number from 0 to %ju", (uintmax_t) most);
        emu_bad_setting(name, expected);
    }
    return value;
}

static size_t read_size(const char *name, size_t fallback)
{
    static const char units[] = "KMGT";
    const char *text = emu_setting(name);
    if (!text) {
        return fallback;
    }
    char *end;
    size_t value = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char) *end)) : NULL;
    long shift = unit ? 10 * (unit - units + 1) : 0;
    if (!isdigit((unsigned char) *text) || end[unit ? 1 : 0] || value == 0 ||
        value > EMU_MAX_MEMORY >> shift) {
        emu_bad_setting(name, "a size such as 512M or 8G, at most 1T");
    }
    return value << shift;
}

static bool read_card(const char **text, char terminator, long *card)
{
    char *end;
    *card = strtol(*text, &end, 10);
    bool valid = isdigit((unsigned char) **text) && *card < config.cards &&
                 (*end == terminator || *end == '\0');
    *text = *end ? end + 1 : end;
    return valid;
}

static void read_peer_access(void)
{
    const char *text = emu_setting("PEER_ACCESS");
    if (!text || strcmp(text, "all") == 0) {
        memset(config.peer_access, true, sizeof config.peer_access);
        return;
    }
    for (int card = 0; card < config.cards; card++) {
        config.peer_access[card][card] = true;
    }
    if (strcmp(text, "none") == 0) {
        return;
    }
    while (*text) {
        long a;
        long b;
        if (!read_card(&text, '-', &a) || !read_card(&text, ',', &b)) {
            emu_bad_setting("PEER_ACCESS", "all, none, or pairs of existing devices as in 0-1,2-3");
        }
        config.peer_access[a][b] = config.peer_access[b][a] = true;
    }
}

static void read_node(void)
{
    const char *name = emu_setting("NODE");
    const char *job = getenv("PMIX_NAMESPACE");
    char key[512];
    config.uuid_seed = emu_hash(name ? name : "");
    if (name) {
        (void) snprintf(key, sizeof key, "name %s", name);
    } else if (job) {
        /* The jobs of one launcher, spawned ones too, differ only after the '@'. */
        (void) snprintf(key, sizeof key, "job %.*s", (int) strcspn(job, "@"), job);
    } else {
        (void) snprintf(key, sizeof key, "user %u %d %zu", geteuid(), config.cards, config.memory);
    }
    config.node_key = emu_hash(key);
}

static void read_config(void)
{
    config.cards = (int) read_number("DEVICES", 1, EMU_MAX_CARDS);
    config.memory = read_size("MEMORY", 8192 * EMU_MIB);
    config.delay_ns = 1000 * read_number("DELAY_US", 1000, 60000000);
    config.ipc = read_number("IPC", 1, 1);
    config.mps = read_number("MPS", 0, 1);
    config.nvlink = read_number("NVLINK", 1, 1);
    read_peer_access();
    read_node();
}

const struct emu_config *emu_config(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_config);
    return &config;
}

void emu_card_uuid(int card, unsigned char uuid[EMU_UUID_SIZE])
{
    for (int i = 0; i < EMU_UUID_SIZE; i++) {
        char text[64];
        (void) snprintf(text, sizeof text, "%d %d %jx", card, i,
                        (uintmax_t) emu_config()->uuid_seed);
        uuid[i] = (unsigned char) (emu_hash(text) >> 32);
    }
}

void emu_card_uuid_text(int card, char text[EMU_UUID_TEXT_SIZE])
{
    unsigned char uuid[EMU_UUID_SIZE];
    emu_card_uuid(card, uuid);
    char *end = stpcpy(text, "GPU");
    for (int i = 0; i < EMU_UUID_SIZE; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += snprintf(end, 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
}

int emu_card_by_uuid(const char *text, size_t length)
{
    int found = -1;
    int matches = 0;
    for (int card = 0; card < emu_config()->cards; card++) {
        char uuid[EMU_UUID_TEXT_SIZE];
        emu_card_uuid_text(card, uuid);
        if (length > strlen("GPU-") && strncmp(uuid, text, length) == 0) {
            found = card;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}
