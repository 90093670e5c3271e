/* A stream's queue of operations, and when they run: as late as the program allows. An operation
 * runs when somebody waits for it, when it has been polled for a few times, or when the delay has
 * passed, whichever is first; only the last needs the device thread. Nothing else runs with it, so
 * a missing dependency shows as wrong data.
 *
 * A stream is freed with its last reference: its handle's, its operations' and those of marks. The
 * driver lock guards everything here. */
#ifndef EMULATOR_QUEUE_H
#define EMULATOR_QUEUE_H

#include "core/base.h"

#include <pthread.h>

/* The point in a stream after its first `count` operations. With no stream it is always reached. */
struct emu_mark {
    struct emu_stream *stream;
    uint64_t count;
};

/* The head of one flat allocation of `size` bytes, so that a graph can duplicate it. */
struct emu_op {
    size_t size;
    /* What a copy moves; 0 in any other operation. */
    size_t bytes;

    /* Runs under the driver lock, which it may drop; or, if `own_thread`, without the lock. */
    void (*run)(struct emu_op *op);
    bool own_thread;

    /* A condition that another process makes true, or NULL. */
    bool (*is_ready)(const struct emu_op *op);

    /* The operation owns this mark, and does not run before it is reached. */
    struct emu_mark after;

    struct emu_stream *stream;
    struct emu_op *next;
    uint64_t due_ns;
    unsigned polls;
};

struct emu_stream {
    uintptr_t handle;
    struct emu_context *context;
    bool blocking;
    int priority;
    bool per_thread;
    pthread_t thread;
    struct emu_capture *capture;

    struct emu_op *head;
    struct emu_op *tail;
    bool head_is_running;
    uint64_t submitted;
    uint64_t completed;
    unsigned references;
    struct emu_stream *next;
};

struct emu_stream *emu_queue_new(void);
void emu_queue_release(struct emu_stream *stream);

/* All streams of the process, linked through `next`. */
struct emu_stream *emu_queue_first(void);

void *emu_op_new(size_t size, void (*run)(struct emu_op *op));
void emu_queue_append(struct emu_stream *stream, struct emu_op *op);

/* Waits for all the work that the context's streams have now. */
void emu_queue_drain(const struct emu_context *context);

/* These two return a new reference. */
struct emu_mark emu_mark_end_of(struct emu_stream *stream);
struct emu_mark emu_mark_copy(struct emu_mark mark);
void emu_mark_drop(struct emu_mark *mark);

/* These three may drop the lock, and keep the stream alive meanwhile. `emu_mark_advance` runs what
 * can run without waiting for a kernel or for another process. */
bool emu_mark_advance(struct emu_mark mark);
bool emu_mark_poll(struct emu_mark mark);
void emu_mark_wait(struct emu_mark mark);

/* For tests, without the lock. No queued copy of this process with that many bytes or more runs for
 * that long, or until the next call. The second function counts the streams that this stops now. */
EMU_EXPORT void gpuipc_emulator_hold(size_t least_bytes, uint64_t nanoseconds);
EMU_EXPORT int gpuipc_emulator_held_streams(void);

#endif
