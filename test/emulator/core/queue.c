#include "core/queue.h"

#include "core/config.h"
#include "core/driver.h"

#include <semaphore.h>
#include <stdlib.h>

enum {
    POLLS_TO_FINISH = 3,
    SHORTEST_TICK_NS = 50000
};

static struct emu_stream *streams;
static uint64_t held_until_ns;
static size_t least_held_bytes;

/* The device thread ticks while there is traffic, so that a submission costs no wake-up. */
static struct {
    bool started;
    bool parked;
    bool traffic;
    sem_t wake;
} device;

static struct emu_stream *retain(struct emu_stream *stream)
{
    if (stream) {
        stream->references++;
    }
    return stream;
}

struct emu_stream *emu_queue_new(void)
{
    struct emu_stream *stream = emu_new(sizeof *stream);
    stream->next = streams;
    streams = stream;
    return retain(stream);
}

void emu_queue_release(struct emu_stream *stream)
{
    if (!stream || --stream->references) {
        return;
    }
    struct emu_stream **link = &streams;
    while (*link != stream) {
        link = &(*link)->next;
    }
    *link = stream->next;
    free(stream);
}

struct emu_stream *emu_queue_first(void)
{
    return streams;
}

/* For walks over the streams that drop the lock: moves the walker's reference on. */
static struct emu_stream *step(struct emu_stream *stream)
{
    struct emu_stream *next = retain(stream->next);
    emu_queue_release(stream);
    return next;
}

struct emu_mark emu_mark_end_of(struct emu_stream *stream)
{
    return (struct emu_mark){retain(stream), stream->submitted};
}

struct emu_mark emu_mark_copy(struct emu_mark mark)
{
    retain(mark.stream);
    return mark;
}

void emu_mark_drop(struct emu_mark *mark)
{
    emu_queue_release(mark->stream);
    *mark = (struct emu_mark){0};
}

static bool is_reached(struct emu_mark mark)
{
    return !mark.stream || mark.stream->completed >= mark.count;
}

static void note_traffic(void)
{
    device.traffic = true;
    if (device.parked) {
        device.parked = false;
        sem_post(&device.wake);
    }
}

static void complete(struct emu_op *op)
{
    struct emu_stream *stream = op->stream;
    stream->head = op->next;
    stream->head_is_running = false;
    stream->completed++;
    emu_mark_drop(&op->after);
    free(op);
    emu_queue_release(stream);
    note_traffic();
    emu_announce_change();
}

static void *run_on_own_thread(void *argument)
{
    struct emu_op *op = argument;
    op->run(op);
    emu_lock();
    complete(op);
    emu_unlock();
    return NULL;
}

static bool is_held(const struct emu_op *op)
{
    return op->run && !op->own_thread && op->bytes >= least_held_bytes && held_until_ns &&
           emu_now_ns() < held_until_ns;
}

void gpuipc_emulator_hold(size_t least_bytes, uint64_t nanoseconds)
{
    emu_lock();
    least_held_bytes = least_bytes;
    held_until_ns = emu_now_ns() + nanoseconds;
    emu_announce_change();
    emu_unlock();
}

int gpuipc_emulator_held_streams(void)
{
    int held = 0;
    emu_lock();
    for (const struct emu_stream *stream = streams; stream; stream = stream->next) {
        held += stream->head && is_held(stream->head);
    }
    emu_unlock();
    return held;
}

/* The recursion ends because an operation depends only on older ones. */
static bool try_head(struct emu_stream *stream) /* NOLINT(misc-no-recursion) */
{
    struct emu_op *op = stream->head;
    if (stream->head_is_running) {
        return false;
    }
    if (!is_reached(op->after)) {
        return emu_mark_advance(op->after);
    }
    if (is_held(op) || (op->is_ready && !op->is_ready(op))) {
        return false;
    }
    stream->head_is_running = true;
    if (op->own_thread) {
        emu_start_thread("emulator-kernel", run_on_own_thread, op);
        return false;
    }
    if (op->run) {
        op->run(op);
    }
    complete(op);
    return true;
}

bool emu_mark_advance(struct emu_mark mark) /* NOLINT(misc-no-recursion) */
{
    retain(mark.stream);
    while (!is_reached(mark) && try_head(mark.stream)) {
    }
    bool reached = is_reached(mark);
    emu_queue_release(mark.stream);
    return reached;
}

bool emu_mark_poll(struct emu_mark mark)
{
    return is_reached(mark) ||
           (++mark.stream->head->polls >= POLLS_TO_FINISH && emu_mark_advance(mark));
}

void emu_mark_wait(struct emu_mark mark)
{
    retain(mark.stream);
    while (!emu_mark_advance(mark)) {
        emu_await_change();
    }
    emu_queue_release(mark.stream);
}

void emu_queue_drain(const struct emu_context *context)
{
    for (struct emu_stream *stream = retain(streams); stream; stream = step(stream)) {
        if (stream->context == context) {
            emu_mark_wait((struct emu_mark){stream, stream->submitted});
        }
    }
}

/* Returns whether some operation waits for the clock or for another process. */
static bool run_what_is_due(void)
{
    bool unfinished = false;
    uint64_t now = emu_now_ns();
    for (struct emu_stream *stream = retain(streams); stream; stream = step(stream)) {
        while (stream->head && stream->head->due_ns <= now && is_reached(stream->head->after) &&
               try_head(stream)) {
        }
        unfinished |= stream->head && !stream->head_is_running && is_reached(stream->head->after);
    }
    return unfinished;
}

static void *device_thread(void *unused)
{
    uint64_t delay = emu_config()->delay_ns;
    for (;;) {
        emu_sleep_ns(delay > SHORTEST_TICK_NS ? delay : SHORTEST_TICK_NS);
        if (emu_driver_state() != EMU_OK) {
            return unused;
        }
        emu_lock();
        bool unfinished = run_what_is_due();
        bool park = !unfinished && !device.traffic;
        device.parked = park;
        device.traffic = false;
        emu_unlock();
        while (park && sem_wait(&device.wake) != 0) {
        }
    }
}

void *emu_op_new(size_t size, void (*run)(struct emu_op *op))
{
    struct emu_op *op = emu_new(size);
    op->size = size;
    op->run = run;
    return op;
}

void emu_queue_append(struct emu_stream *stream, struct emu_op *op)
{
    if (!device.started) {
        device.started = true;
        sem_init(&device.wake, 0, 0);
        emu_start_thread("emulator-device", device_thread, NULL);
    }
    op->stream = retain(stream);
    op->next = NULL;
    op->due_ns = op->run && !op->own_thread ? emu_now_ns() + emu_config()->delay_ns : 0;
    *(stream->head ? &stream->tail->next : &stream->head) = op;
    stream->tail = op;
    stream->submitted++;
    note_traffic();
    if (op->own_thread && stream->head == op) {
        try_head(stream);
    }
}
