/* The two vendors' calls differ only in their names. Each returns 0 for success. */
#include "peer_buffer.h"

#include "gpu_backend.h"

#include <stdlib.h>

#define STREAM_NON_BLOCKING 1U
#define NOT_READY 600

typedef int copy_t(void *destination, const void *source, size_t size, void *stream);
typedef int unary_t(void *argument);

struct peer_buffer {
    void *address;
    void *stream;
    /* Looked up once, so that no timed copy pays for dlsym. */
    copy_t *copy;
    unary_t *query;
    unary_t *wait;
};

static gpu_function_t find(const char *cuda_name, const char *hip_name)
{
    return gpu_backend_lookup(gpu_is_hip() ? hip_name : cuda_name);
}

static void check(int result, const char *purpose)
{
    if (result != 0) {
        gpu_die("cannot %s: the driver returned %d", purpose, result);
    }
}

peer_handle_t peer_buffer_export(gpu_buffer_t buffer)
{
    typedef int export_t(peer_handle_t *, void *);
    export_t *export = (export_t *) find("cuIpcGetMemHandle", "hipIpcGetMemHandle");
    peer_handle_t handle;

    check(export(&handle, buffer.data), "export a buffer");
    return handle;
}

peer_buffer_t *peer_buffer_try_open(const peer_handle_t *handle)
{
    typedef int open_t(void **, peer_handle_t, unsigned);
    typedef int create_t(void **, unsigned);
    open_t *open = (open_t *) find("cuIpcOpenMemHandle_v2", "hipIpcOpenMemHandle");
    create_t *create = (create_t *) find("cuStreamCreate", "hipStreamCreateWithFlags");
    peer_buffer_t *peer = calloc(1, sizeof *peer);

    if (peer == NULL) {
        gpu_die("out of host memory");
    }
    /* The flag for lazy peer access is 1, but for ROCm 5, which refuses all but 0. */
    if (open(&peer->address, *handle, 1) != 0 &&
        !(gpu_is_hip() && open(&peer->address, *handle, 0) == 0)) {
        free(peer);
        return NULL;
    }
    check(create(&peer->stream, STREAM_NON_BLOCKING), "create a stream");
    peer->copy = (copy_t *) find("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync");
    peer->query = (unary_t *) find("cuStreamQuery", "hipStreamQuery");
    peer->wait = (unary_t *) find("cuStreamSynchronize", "hipStreamSynchronize");
    return peer;
}

void peer_buffer_start_read(const peer_buffer_t *peer, gpu_buffer_t destination)
{
    check(peer->copy(destination.data, peer->address, destination.size, peer->stream),
          "copy from a peer's buffer");
}

void peer_buffer_start_write(const peer_buffer_t *peer, size_t offset, gpu_buffer_t source)
{
    check(peer->copy((char *) peer->address + offset, source.data, source.size, peer->stream),
          "copy to a peer's buffer");
}

bool peer_buffer_is_idle(const peer_buffer_t *peer)
{
    int result = peer->query(peer->stream);

    check(result == NOT_READY ? 0 : result, "finish a copy");
    return result == 0;
}

void peer_buffer_wait(const peer_buffer_t *peer)
{
    check(peer->wait(peer->stream), "finish a copy");
}

void peer_buffer_close(peer_buffer_t *peer)
{
    check(((unary_t *) find("cuStreamDestroy_v2", "hipStreamDestroy"))(peer->stream),
          "destroy a stream");
    check(((unary_t *) find("cuIpcCloseMemHandle", "hipIpcCloseMemHandle"))(peer->address),
          "close a peer's buffer");
    free(peer);
}
