#include "node/node.h"

#include "util/hash.h"
#include "util/report.h"
#include "util/size.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static_assert(sizeof(gpuipc_address_t) <= GPUIPC_GREETING_MAX, "an address is the greeting");

static _Atomic(gpuipc_node_t *) current;

/* A child that kept the socket would let peers wait on the server of a dead process. */
static void after_fork(void)
{
    gpuipc_node_t *node = atomic_exchange(&current, NULL);
    if (node != NULL) {
        gpuipc_descriptor_server_abandon(&node->server);
        close(node->segment_fd);
    }
}

static void watch_forks(void)
{
    (void) pthread_atfork(NULL, NULL, after_fork);
}

static uint64_t namespace_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

size_t gpuipc_node_reserve_in_peers(gpuipc_node_t *node, size_t size)
{
    size_t offset = node->reserved_in_peers;
    node->reserved_in_peers += gpuipc_round_up(size, alignof(uint64_t));
    assert(node->reserved_in_peers <= GPUIPC_PEER_ROOM);
    return offset;
}

size_t gpuipc_node_reserve_in_segments(gpuipc_node_t *node, size_t size)
{
    size_t offset = node->reserved_in_segments;
    node->reserved_in_segments += gpuipc_round_up(size, GPUIPC_CACHE_LINE);
    return offset;
}

static bool take_in(gpuipc_descriptor_server_t *server, const void *address, size_t size, int fd)
{
    gpuipc_node_t *node = GPUIPC_CONTAINER(server, gpuipc_node_t, server);
    gpuipc_peer_t *peer = gpuipc_node_add(node, address, size);
    if (peer == NULL) {
        return false;
    }
    gpuipc_lock(&node->lock);
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    if (segment == NULL && (segment = gpuipc_segment_map(fd, peer->mapping)) != NULL) {
        peer->mapping = segment;
        atomic_store(&peer->segment, segment);
    }
    gpuipc_unlock(&node->lock);
    return segment != NULL;
}

bool gpuipc_node_create(gpuipc_node_t *node, uint32_t inbox_size, uint64_t host_ring_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t token = 0;
    while (token == 0) {
        if (TEMP_FAILURE_RETRY(getrandom(&token, sizeof(token), 0)) < 0) {
            gpuipc_error_set_system("getrandom");
            return false;
        }
    }
    node->address = (gpuipc_address_t){.protocol = GPUIPC_PROTOCOL,
                                       .user = geteuid(),
                                       .token = token,
                                       .network_namespace = namespace_of("/proc/self/ns/net"),
                                       .pid_namespace = namespace_of("/proc/self/ns/pid"),
                                       .pid = (uint64_t) getpid(),
                                       .inbox_size = inbox_size};
    node->segment = gpuipc_segment_create(node->reserved_in_segments, inbox_size, host_ring_size,
                                          &node->segment_fd);
    if (node->segment == NULL) {
        return false;
    }
    node->server = (gpuipc_descriptor_server_t){.served_fd = node->segment_fd,
                                                .greeting = &node->address,
                                                .greeting_size = sizeof(node->address),
                                                .take_in = take_in};
    if (!gpuipc_descriptor_server_open(&node->server, token)) {
        gpuipc_segment_unmap(node->segment);
        close(node->segment_fd);
        node->segment = NULL;
        return false;
    }
    gpuipc_lock_init(&node->lock, GPUIPC_LOCK_TABLE);
    node->warning_socket = -1;
    pthread_once(&once, watch_forks);
    atomic_store(&current, node);
    return true;
}

void gpuipc_node_destroy(gpuipc_node_t *node)
{
    atomic_store(&current, NULL);
    gpuipc_descriptor_server_close(&node->server);
    if (node->warning_socket >= 0) {
        close(node->warning_socket);
    }
    gpuipc_peer_t *next = NULL;
    for (gpuipc_peer_t *peer = gpuipc_node_walk(node, NULL); peer != NULL; peer = next) {
        next = gpuipc_node_walk(node, peer);
        if (peer->mapping != NULL) {
            gpuipc_segment_unmap(peer->mapping);
        }
        free(peer);
    }
    gpuipc_segment_unmap(node->segment);
    close(node->segment_fd);
}

static bool read_address(const gpuipc_node_t *node, const void *bytes, size_t size,
                         gpuipc_address_t *address)
{
    memset(address, 0, sizeof(*address));
    memcpy(address, bytes, size < sizeof(*address) ? size : sizeof(*address));
    const gpuipc_address_t *own = &node->address;
    if (address->protocol != GPUIPC_PROTOCOL || size != sizeof(*address)) {
        gpuipc_error_set("it speaks protocol version %u and this rank version %d; load the same "
                         "build of gpuipc in every rank",
                         address->protocol, GPUIPC_PROTOCOL);
    } else if (address->user != own->user) {
        gpuipc_error_set("it runs as user %u and this rank as user %u", address->user, own->user);
    } else if (address->network_namespace != own->network_namespace &&
               address->network_namespace != 0 && own->network_namespace != 0) {
        gpuipc_error_set("it is in another network namespace, where its socket is out of reach");
    } else if (address->inbox_size != own->inbox_size) {
        gpuipc_error_set("its inbox_size differs from this rank's; give every rank the same");
    } else {
        return true;
    }
    return false;
}

static gpuipc_peer_t *insert(gpuipc_node_t *node, const gpuipc_address_t *address)
{
    gpuipc_peer_t *peer = calloc(1, sizeof(*peer));
    if (peer == NULL) {
        gpuipc_error_set("out of memory");
        return NULL;
    }
    peer->address = *address;
    if (gpuipc_node_is_self(node, peer)) {
        atomic_init(&peer->segment, node->segment);
    }
    _Atomic(gpuipc_peer_t *) *bucket = &node->peers[address->token % GPUIPC_PEER_BUCKETS];
    peer->next = atomic_load(bucket);
    atomic_store(bucket, peer);
    return peer;
}

gpuipc_peer_t *gpuipc_node_add(gpuipc_node_t *node, const void *address, size_t address_size)
{
    gpuipc_address_t checked;
    if (!read_address(node, address, address_size, &checked)) {
        return NULL;
    }
    gpuipc_lock(&node->lock);
    gpuipc_peer_t *peer = gpuipc_node_find(node, checked.token);
    if (peer == NULL && gpuipc_descriptor_server_start(&node->server)) {
        peer = insert(node, &checked);
    }
    gpuipc_unlock(&node->lock);
    return peer;
}

gpuipc_peer_t *gpuipc_node_find(gpuipc_node_t *node, uint64_t token)
{
    gpuipc_peer_t *peer = atomic_load(&node->peers[token % GPUIPC_PEER_BUCKETS]);
    while (peer != NULL && peer->address.token != token) {
        peer = peer->next;
    }
    return peer;
}

gpuipc_peer_t *gpuipc_node_walk(gpuipc_node_t *node, const gpuipc_peer_t *after)
{
    gpuipc_peer_t *peer = after != NULL ? after->next : NULL;
    size_t bucket = after != NULL ? after->address.token % GPUIPC_PEER_BUCKETS + 1 : 0;
    for (; peer == NULL && bucket < GPUIPC_PEER_BUCKETS; bucket++) {
        peer = atomic_load(&node->peers[bucket]);
    }
    return peer;
}

gpuipc_segment_t *gpuipc_node_attach(gpuipc_node_t *node, gpuipc_peer_t *peer)
{
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    if (segment != NULL || atomic_load(&peer->ended)) {
        return segment;
    }
    gpuipc_swap_result_t result = gpuipc_descriptors_swap(&node->server, peer->address.token);
    atomic_store(&peer->ended, result == GPUIPC_SWAP_PEER_ENDED);
    return atomic_load(&peer->segment);
}

void gpuipc_node_detach(gpuipc_node_t *node, gpuipc_peer_t *peer)
{
    gpuipc_lock(&node->lock);
    if (peer->mapping != NULL && atomic_exchange(&peer->segment, NULL) != NULL) {
        gpuipc_segment_blank(peer->mapping);
    }
    gpuipc_unlock(&node->lock);
}

bool gpuipc_node_first_to_warn(gpuipc_node_t *node)
{
    /* The ranks of a node know the same peers, so all of them pick the same one. */
    gpuipc_peer_t *lowest = gpuipc_node_walk(node, NULL);
    for (gpuipc_peer_t *peer = lowest; peer != NULL; peer = gpuipc_node_walk(node, peer)) {
        if (peer->address.token < lowest->address.token) {
            lowest = peer;
        }
    }
    /* The name is only borrowed: its owner may be stopped, and is not asked. */
    node->warning_socket =
        gpuipc_socket_claim((lowest != NULL ? &lowest->address : &node->address)->token, "-warned");
    return node->warning_socket >= 0 || errno != EADDRINUSE;
}
