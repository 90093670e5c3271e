#include "node/descriptor_server.h"

#include "util/report.h"
#include "util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    DESCRIPTORS_PER_SWAP = 2,
    /* A client that is stopped before its greeting must not keep the others out. It tries again. */
    GREETING_MILLISECONDS = 100,
    /* With a pause between them, these take a second or more. */
    ATTEMPTS = 10000
};

/* Some bytes that carry one descriptor. */
typedef struct {
    char bytes[GPUIPC_GREETING_MAX];
    struct iovec vector;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
} packet_t;

static void packet_init(packet_t *packet, size_t size)
{
    memset(packet, 0, sizeof(*packet));
    packet->vector = (struct iovec){.iov_base = packet->bytes, .iov_len = size};
    packet->message.msg_iov = &packet->vector;
    packet->message.msg_iovlen = 1;
    packet->message.msg_control = packet->control;
    packet->message.msg_controllen = sizeof(packet->control);
}

static socklen_t address_of(uint64_t token, const char *suffix, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
                          "gpuipc-%016" PRIx64 "%s", token, suffix);
    return (socklen_t) (offsetof(struct sockaddr_un, sun_path) + 1 + (size_t) length);
}

static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t length = sizeof(peer);
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
           peer.uid == geteuid();
}

/* The other end finds out if this fails. */
static void send_descriptor(const gpuipc_descriptor_server_t *own, int connection)
{
    packet_t packet;
    packet_init(&packet, own->greeting_size);
    memcpy(packet.bytes, own->greeting, own->greeting_size);
    struct cmsghdr *header = CMSG_FIRSTHDR(&packet.message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    memcpy(CMSG_DATA(header), &own->served_fd, sizeof(int));
    /* The kernel limits the descriptors in flight for a user; many ranks may start at once. */
    for (int attempt = 0; sendmsg(connection, &packet.message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 &&
                          errno == ETOOMANYREFS && attempt < ATTEMPTS;
         attempt++) {
        gpuipc_pause();
    }
}

/* Sets the error on failure. */
static bool take_descriptor(gpuipc_descriptor_server_t *own, int connection)
{
    packet_t packet;
    packet_init(&packet, sizeof(packet.bytes));
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &packet.message, MSG_CMSG_CLOEXEC));
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&packet.message) : NULL;
    if (header == NULL || header->cmsg_type != SCM_RIGHTS ||
        header->cmsg_len != CMSG_LEN(sizeof(int))) {
        gpuipc_error_set("%s", size > 0 ? "too many open files (ulimit -n)"
                                        : "it closed the connection, and may be out of memory or "
                                          "of open files (ulimit -n)");
        return false;
    }
    int fd = -1;
    memcpy(&fd, CMSG_DATA(header), sizeof(fd));
    bool taken = own->take_in(own, packet.bytes, (size_t) size, fd);
    close(fd);
    return taken;
}

/* Leaves room for the swaps under way, and holds the rest. */
static void count_swaps(gpuipc_descriptor_server_t *server, int change)
{
    gpuipc_lock(&server->lock);
    server->swaps += change;
    int wanted = GPUIPC_SPARE_DESCRIPTORS - DESCRIPTORS_PER_SWAP * server->swaps;
    while (server->spare_count > 0 && server->spare_count > wanted) {
        close(server->spares[--server->spare_count]);
    }
    int fd = -1;
    while (server->spare_count < wanted && (fd = fcntl(server->stop, F_DUPFD_CLOEXEC, 0)) >= 0) {
        server->spares[server->spare_count++] = fd;
    }
    gpuipc_unlock(&server->lock);
}

static void answer(gpuipc_descriptor_server_t *server, int connection)
{
    struct pollfd greeting = {.fd = connection, .events = POLLIN};
    if (is_same_user(connection) && poll(&greeting, 1, GREETING_MILLISECONDS) > 0 &&
        take_descriptor(server, connection)) {
        send_descriptor(server, connection);
    }
}

static void *serve(void *argument)
{
    gpuipc_descriptor_server_t *server = argument;
    struct pollfd watched[] = {{.fd = server->stop, .events = POLLIN},
                               {.fd = server->socket, .events = POLLIN}};
    uint64_t failures = 0;
    while (poll(watched, 2, -1) < 0 || watched[0].revents == 0) {
        count_swaps(server, 1);
        int connection = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0) {
            answer(server, connection);
            close(connection);
        } else if (++failures == ATTEMPTS) {
            perror("gpuipc: a peer waits, since this rank cannot accept its connection");
        }
        count_swaps(server, -1);
        if (connection < 0) {
            gpuipc_pause();
        }
    }
    return NULL;
}

int gpuipc_socket_claim(uint64_t token, const char *suffix)
{
    struct sockaddr_un address;
    socklen_t length = address_of(token, suffix, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *) &address, length) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

bool gpuipc_descriptor_server_open(gpuipc_descriptor_server_t *server, uint64_t token)
{
    gpuipc_lock_init(&server->lock, GPUIPC_LOCK_TABLE);
    server->stop = eventfd(0, EFD_CLOEXEC);
    server->socket = server->stop >= 0 ? gpuipc_socket_claim(token, "") : -1;
    if (server->socket < 0 || listen(server->socket, SOMAXCONN) != 0) {
        gpuipc_error_set_system("opening a Unix socket");
        gpuipc_descriptor_server_abandon(server);
        return false;
    }
    count_swaps(server, 0);
    return true;
}

bool gpuipc_descriptor_server_start(gpuipc_descriptor_server_t *server)
{
    if (!server->running) {
        server->running = gpuipc_thread_start(&server->thread, "gpuipc-door", serve, server);
    }
    return server->running;
}

void gpuipc_descriptor_server_close(gpuipc_descriptor_server_t *server)
{
    if (server->running) {
        (void) eventfd_write(server->stop, 1);
        pthread_join(server->thread, NULL);
    }
    gpuipc_descriptor_server_abandon(server);
}

void gpuipc_descriptor_server_abandon(gpuipc_descriptor_server_t *server)
{
    while (server->spare_count > 0) {
        close(server->spares[--server->spare_count]);
    }
    if (server->socket >= 0) {
        close(server->socket);
    }
    if (server->stop >= 0) {
        close(server->stop);
    }
    server->socket = -1;
    server->stop = -1;
    server->running = false;
}

static gpuipc_swap_result_t swap_over(gpuipc_descriptor_server_t *own, int connection,
                                      uint64_t token)
{
    struct sockaddr_un address;
    socklen_t length = address_of(token, "", &address);
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *) &address, length)) != 0) {
        bool ended = errno == ECONNREFUSED || errno == ECONNRESET;
        gpuipc_error_set_system("connect");
        return ended ? GPUIPC_SWAP_PEER_ENDED : GPUIPC_SWAP_FAILED;
    }
    if (!is_same_user(connection)) {
        gpuipc_error_set("its socket belongs to another user");
        return GPUIPC_SWAP_FAILED;
    }
    send_descriptor(own, connection);
    return take_descriptor(own, connection) ? GPUIPC_SWAP_DONE : GPUIPC_SWAP_FAILED;
}

gpuipc_swap_result_t gpuipc_descriptors_swap(gpuipc_descriptor_server_t *own, uint64_t token)
{
    gpuipc_expect_slow_call("a handshake");
    gpuipc_swap_result_t result = GPUIPC_SWAP_FAILED;
    for (int attempt = 0; result == GPUIPC_SWAP_FAILED && attempt < ATTEMPTS; attempt++) {
        if (attempt > 0) {
            gpuipc_pause();
        }
        count_swaps(own, 1);
        int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connection < 0) {
            gpuipc_error_set_system("socket");
        } else {
            result = swap_over(own, connection, token);
            close(connection);
        }
        count_swaps(own, -1);
    }
    return result;
}
