/*
 * How two processes swap the descriptors of their segments. Each has an abstract Unix socket, which
 * leaves no file, and a thread that sleeps on it. The node owns the server; any thread may swap.
 *
 * The client connects, and both ends check that the other runs as the same user. The client sends
 * its greeting and its descriptor. The server takes them in, and only then answers with its own. So
 * whoever can write to a process can also be answered by it, with no further handshake.
 *
 * A swap needs two descriptors at each end. The server holds spare ones and gives them up for that
 * time, since the program may have used up its own.
 */
#ifndef GPUIPC_NODE_DESCRIPTOR_SERVER_H
#define GPUIPC_NODE_DESCRIPTOR_SERVER_H

#include "util/lock.h"

#include <stddef.h>
#include <stdint.h>

enum {
    GPUIPC_SPARE_DESCRIPTORS = 4,
    GPUIPC_GREETING_MAX = 64
};

typedef struct gpuipc_descriptor_server {
    /* The owner sets these four. `take_in` runs on any thread, and does not keep `fd`. */
    int served_fd;
    const void *greeting;
    size_t greeting_size;
    bool (*take_in)(struct gpuipc_descriptor_server *server, const void *greeting, size_t size,
                    int fd);

    int socket;
    int stop;
    bool running;
    pthread_t thread;
    /* Guards the rest. */
    gpuipc_lock_t lock;
    int swaps;
    int spare_count;
    int spares[GPUIPC_SPARE_DESCRIPTORS];
} gpuipc_descriptor_server_t;

/* These two set the error on failure. Clients wait from open until start. */
bool gpuipc_descriptor_server_open(gpuipc_descriptor_server_t *server, uint64_t token);
bool gpuipc_descriptor_server_start(gpuipc_descriptor_server_t *server);
void gpuipc_descriptor_server_close(gpuipc_descriptor_server_t *server);

/* In the child of a fork, where the thread does not exist. */
void gpuipc_descriptor_server_abandon(gpuipc_descriptor_server_t *server);

typedef enum {
    GPUIPC_SWAP_DONE,
    /* These two set the error. */
    GPUIPC_SWAP_PEER_ENDED,
    GPUIPC_SWAP_FAILED,
} gpuipc_swap_result_t;

/* Swaps with the process named by `token`, and takes its descriptor in. */
gpuipc_swap_result_t gpuipc_descriptors_swap(gpuipc_descriptor_server_t *own, uint64_t token);

/* Binds a socket to a name made of the two, which one process can hold. -1 and errno if not. */
int gpuipc_socket_claim(uint64_t token, const char *suffix);

#endif
