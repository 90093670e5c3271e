/* Each situation takes the fastest path that can carry it. */
#include "check.h"
#include "remote/path.h"

enum {
    BOUNCE_LIMIT = 1 << 18,
    LARGE = 1 << 26
};

static const gpuipc_settings_t usual = {.use_ipc = true, .bounce_limit = BOUNCE_LIMIT};
static const gpuipc_settings_t no_bounce = {.use_ipc = true};
static const gpuipc_settings_t no_ipc = {.bounce_limit = BOUNCE_LIMIT};
static const gpuipc_settings_t rings_only = {
    .use_ipc = true, .rings_only = true, .bounce_limit = BOUNCE_LIMIT};
static const gpuipc_settings_t link_limits = {
    .use_ipc = true, .host_bridge_limit = 2000, .across_sockets_limit = 1000};

typedef struct {
    int line;
    const char *path;
    const gpuipc_settings_t *settings;
    gpuipc_facts_t facts;
} row_t;

#define ROW(path_name, tuning, ...)                                                                \
    {                                                                                              \
        __LINE__, path_name, &(tuning),                                                            \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define TO_HOST(kind) .source = GPUIPC_SOURCE_##kind
#define TO_DEVICE(kind) TO_HOST(kind), .to_device = true
#define OVER(kind) .link = GPUIPC_LINK_##kind
#define LONE_ON_SHARED_CARD(bytes) .takes_turns = true, .alone = true, .size = (bytes)

/* A row without a size is of a large message. */
static const row_t rows[] = {
    /* Host buffers have their own path, to self too. */
    ROW("host", usual, TO_HOST(HOST)),
    ROW("host", usual, TO_HOST(HOST), .to_self = true),
    ROW("host", no_ipc, TO_HOST(HOST), .no_ring = true),

    /* A peer's buffer is out of reach when only one of the two is on a device. */
    ROW("host-staged", usual, TO_DEVICE(HOST)),
    ROW("host-staged", usual, TO_HOST(EXPORTED)),
    ROW("host-staged", usual, TO_HOST(UNEXPORTABLE)),

    /* Any device buffer to self is one copy, with no handle. */
    ROW("direct", usual, TO_DEVICE(UNEXPORTABLE), .to_self = true),
    ROW("direct", usual, TO_DEVICE(HOST), .to_self = true),
    ROW("direct", usual, TO_HOST(UNEXPORTABLE), .to_self = true),
    ROW("direct", no_ipc, TO_DEVICE(NO_IPC), .to_self = true),
    ROW("direct", rings_only, TO_DEVICE(WITHHELD), .to_self = true),
    ROW("direct", usual, TO_DEVICE(EXPORTED), .to_self = true, LONE_ON_SHARED_CARD(1)),

    /* An exported allocation is mapped, and needs no ring. */
    ROW("direct", usual, TO_DEVICE(EXPORTED)),
    ROW("direct", usual, TO_DEVICE(EXPORTED), .no_ring = true),

    /* What cannot or should not be mapped goes through the ring. */
    ROW("staged", usual, TO_DEVICE(UNEXPORTABLE)),
    ROW("staged", usual, TO_DEVICE(EXPORT_FAILED)),
    ROW("staged", usual, TO_DEVICE(WITHHELD)),
    ROW("staged", usual, TO_DEVICE(EXPORTED), .unmappable = true),
    ROW("staged", rings_only, TO_DEVICE(EXPORTED)),

    /* Without a ring, peer access, or IPC at either end, the host is the way that is left. */
    ROW("host-staged", usual, TO_DEVICE(UNEXPORTABLE), .no_ring = true),
    ROW("host-staged", usual, TO_DEVICE(EXPORTED), .unmappable = true, .no_ring = true),
    ROW("host-staged", rings_only, TO_DEVICE(EXPORTED), .no_ring = true),
    ROW("host-staged", usual, TO_DEVICE(EXPORTED), .no_peer_access = true),
    ROW("host-staged", usual, TO_DEVICE(UNEXPORTABLE), .no_peer_access = true),
    ROW("host-staged", usual, TO_DEVICE(NO_IPC)),
    ROW("host-staged", no_ipc, TO_DEVICE(EXPORTED)),
    ROW("host-staged", no_ipc, TO_DEVICE(UNEXPORTABLE)),

    /* The host is simply faster for a small, lone message between processes that take turns. */
    ROW("host-staged", usual, TO_DEVICE(EXPORTED), LONE_ON_SHARED_CARD(BOUNCE_LIMIT)),
    ROW("host-staged", usual, TO_DEVICE(UNEXPORTABLE), LONE_ON_SHARED_CARD(BOUNCE_LIMIT)),
    ROW("direct", usual, TO_DEVICE(EXPORTED), LONE_ON_SHARED_CARD(BOUNCE_LIMIT + 1)),
    ROW("staged", usual, TO_DEVICE(UNEXPORTABLE), LONE_ON_SHARED_CARD(BOUNCE_LIMIT + 1)),
    ROW("direct", usual, TO_DEVICE(EXPORTED), .size = 1, .takes_turns = true),
    ROW("direct", usual, TO_DEVICE(EXPORTED), .size = 1, .alone = true),
    ROW("direct", no_bounce, TO_DEVICE(EXPORTED), LONE_ON_SHARED_CARD(1)),

    /* Only a link through a processor has a limit. */
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(UNKNOWN)),
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(SAME_DEVICE)),
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(NVLINK)),
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(XGMI)),
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(PCIE_SWITCH)),
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(HOST_BRIDGE), .size = 2000),
    ROW("host-staged", link_limits, TO_DEVICE(EXPORTED), OVER(HOST_BRIDGE), .size = 2001),
    ROW("direct", link_limits, TO_DEVICE(EXPORTED), OVER(ACROSS_SOCKETS), .size = 1000),
    ROW("host-staged", link_limits, TO_DEVICE(EXPORTED), OVER(ACROSS_SOCKETS), .size = 1001),
    ROW("staged", link_limits, TO_DEVICE(UNEXPORTABLE), OVER(ACROSS_SOCKETS), .size = 1000),
    ROW("host-staged", link_limits, TO_DEVICE(UNEXPORTABLE), OVER(ACROSS_SOCKETS), .size = 1001),
};

int main(void)
{
    test_start();
    for (const row_t *row = rows; row < rows + COUNT_OF(rows); row++) {
        gpuipc_facts_t facts = row->facts;
        facts.size = facts.size != 0 ? facts.size : LARGE;
        const char *chosen = gpuipc_path_name(gpuipc_choose_path(row->settings, &facts));
        if (strcmp(chosen, row->path) != 0) {
            FAIL("the row in line %d takes the %s path", row->line, chosen);
        }
    }
    return 0;
}
