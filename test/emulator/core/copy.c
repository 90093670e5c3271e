#include "core/copy.h"

#include "core/driver.h"
#include "core/space.h"
#include "core/traffic.h"

#include <string.h>

/* How much of a pageable source the driver takes into its own memory, to deliver after the call. */
#define STAGING_SIZE EMU_MIB

/* Larger pieces move without the driver lock, so that they hold up no other thread. */
enum {
    LOCKED_PIECE_SIZE = 64 * 1024
};

enum place {
    PAGEABLE,
    PINNED,
    DEVICE,
    INVALID
};

struct transfer_op {
    struct emu_op op;
    struct emu_transfer transfer;
    enum place to;
    enum place from;
    bool staged;
    char staging[];
};

/* Bytes that are contiguous for the host. `block` is set for device memory. */
struct piece {
    char *bytes;
    size_t size;
    struct emu_block *block;
};

static bool allows(const struct emu_buffer *buffer, bool writing)
{
    return buffer->memory != EMU_MAPPED || (writing ? buffer->writers : buffer->readers);
}

/* Only mappings may be crossed from one to the next, be they of one reservation or two. */
static bool covers(const struct emu_buffer *buffer, uintptr_t end, bool writing)
{
    while (buffer && allows(buffer, writing)) {
        if (end <= buffer->base + buffer->size) {
            return true;
        }
        if (buffer->memory != EMU_MAPPED) {
            return false;
        }
        buffer = emu_buffer_starting(EMU_MAPPED, buffer->base + buffer->size);
    }
    return false;
}

static enum place locate(const struct emu_transfer *transfer, bool writing)
{
    const struct emu_side *side = writing ? &transfer->to : &transfer->from;
    uintptr_t end;
    if (!side->address || (transfer->rows > 1 && side->pitch < transfer->width) ||
        __builtin_mul_overflow(transfer->rows - 1, side->pitch, &end) ||
        __builtin_add_overflow(end, transfer->width, &end) ||
        __builtin_add_overflow(end, side->address, &end)) {
        return INVALID;
    }
    const struct emu_buffer *buffer = emu_buffer_at(side->address);
    if (!buffer) {
        bool ours = side->claim == EMU_DEVICE_MEMORY || emu_span_overlapping(side->address, 1);
        return ours ? INVALID : PAGEABLE;
    }
    if (!covers(buffer, end, writing)) {
        return INVALID;
    }
    return emu_buffer_is_host(buffer) ? PINNED : DEVICE;
}

static struct piece translate(uintptr_t address, size_t size, enum place place)
{
    if (place == PAGEABLE) {
        return (struct piece){emu_pointer(address), size, NULL};
    }
    const struct emu_buffer *buffer = emu_buffer_at(address);
    if (!buffer) {
        return (struct piece){0};
    }
    size_t offset = address - buffer->base;
    return (struct piece){buffer->bytes + offset, emu_min(size, buffer->size - offset),
                          buffer->block};
}

/* ThreadSanitizer sees no copy of a real GPU, and a program may watch such a copy's bytes arrive.
 */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#    define UNWATCHED(edge) AnnotateIgnoreWrites##edge(__FILE__, __LINE__)
#else
#    define UNWATCHED(edge) ((void) 0)
#endif

static void move(const struct emu_transfer *transfer, char *to, const char *from, size_t size)
{
    UNWATCHED(Begin);
    if (!transfer->pattern_size) {
        memmove(to, from, size);
    } else if (transfer->pattern_size == 1) {
        memset(to, (int) transfer->pattern, size);
    } else {
        memcpy(to, &transfer->pattern, transfer->pattern_size);
        for (size_t done = transfer->pattern_size; done < size; done *= 2) {
            memcpy(to + done, to, emu_min(done, size - done));
        }
    }
    UNWATCHED(End);
}

/* Returns how many bytes moved: 0 if the memory is gone. */
static size_t move_piece(const struct transfer_op *op, uintptr_t to, uintptr_t from, size_t size)
{
    struct piece target = translate(to, size, op->to);
    struct piece source = translate(from, target.size, op->from);
    if (source.block && target.block) {
        *emu_traffic(source.block->card, target.block->card) += source.size;
    }
    if (source.size > LOCKED_PIECE_SIZE) {
        emu_block_retain(target.block);
        emu_block_retain(source.block);
        emu_unlock();
        move(&op->transfer, target.bytes, source.bytes, source.size);
        emu_lock();
        emu_block_release(target.block);
        emu_block_release(source.block);
    } else if (source.size && target.size) {
        move(&op->transfer, target.bytes, source.bytes, source.size);
    }
    return target.size ? source.size : 0;
}

static void run_transfer(struct emu_op *base)
{
    const struct transfer_op *op = (struct transfer_op *) base;
    const struct emu_transfer *transfer = &op->transfer;
    uintptr_t source = op->staged ? (uintptr_t) op->staging : transfer->from.address;
    for (size_t row = 0; row < transfer->rows; row++) {
        uintptr_t to = transfer->to.address + row * transfer->to.pitch;
        uintptr_t from = source + row * transfer->from.pitch;
        for (size_t done = 0; done < transfer->width;) {
            size_t moved = move_piece(op, to + done, from + done, transfer->width - done);
            if (!moved) {
                emu_say("memory was freed, closed or unmapped while queued work still used it "
                        "(%zu bytes to %#jx from %#jx)",
                        transfer->width, (uintmax_t) to, (uintmax_t) from);
                base->stream->context->faulted = true;
                return;
            }
            done += moved;
        }
    }
}

static enum emu_status submit(struct emu_stream *stream, const struct transfer_op *plan,
                              bool staged)
{
    const struct emu_transfer *transfer = &plan->transfer;
    size_t staging = staged ? transfer->width * transfer->rows : 0;
    struct transfer_op *op = emu_op_new(sizeof *op + staging, run_transfer);
    op->op.bytes = transfer->width * transfer->rows;
    op->transfer = *transfer;
    op->to = plan->to;
    op->from = plan->from;
    op->staged = staged;
    for (size_t row = 0; staged && row < transfer->rows; row++) {
        memcpy(op->staging + row * transfer->width,
               emu_pointer(transfer->from.address + row * transfer->from.pitch), transfer->width);
        op->transfer.from.pitch = transfer->width;
    }
    return emu_stream_submit(stream, &op->op);
}

static enum emu_status submit_and_wait(struct emu_stream *stream, const struct transfer_op *plan)
{
    enum emu_status status = submit(stream, plan, false);
    return status != EMU_OK ? status : emu_stream_wait(stream);
}

/* The source may be reused once this returns, yet its last bytes are not in place. */
static enum emu_status submit_from_pageable(struct emu_stream *stream, struct transfer_op *plan,
                                            bool blocking)
{
    struct emu_transfer *transfer = &plan->transfer;
    size_t size = transfer->width * transfer->rows;
    if (size > STAGING_SIZE && transfer->rows > 1) {
        return submit_and_wait(stream, plan);
    }
    enum emu_status status = EMU_OK;
    if (size > STAGING_SIZE) {
        transfer->width = size - STAGING_SIZE;
        status = submit_and_wait(stream, plan);
        transfer->to.address += transfer->width;
        transfer->from.address += transfer->width;
        transfer->width = STAGING_SIZE;
    } else if (blocking) {
        status = emu_stream_wait(stream);
    }
    if (status == EMU_OK) {
        status = emu_stream_admit(stream);
    }
    return status != EMU_OK ? status : submit(stream, plan, true);
}

/* On a pool's buffer the setting holds for fills only. */
static bool has_sync_memops(uintptr_t address, bool fill)
{
    const struct emu_buffer *buffer = emu_buffer_at(address);
    return buffer && buffer->sync_memops && (fill || buffer->memory != EMU_POOLED);
}

static bool finishes_in_call(const struct transfer_op *plan, bool blocking)
{
    const struct emu_transfer *transfer = &plan->transfer;
    if (!blocking) {
        return !transfer->pattern_size &&
               (plan->to == PAGEABLE || (plan->to == PINNED && plan->from != DEVICE));
    }
    return plan->to != DEVICE || plan->from == PINNED ||
           has_sync_memops(transfer->to.address, transfer->pattern_size != 0) ||
           has_sync_memops(transfer->from.address, false);
}

static void note_unfinished(uintptr_t address, struct emu_stream *stream)
{
    struct emu_buffer *buffer = emu_buffer_at(address);
    if (buffer) {
        emu_mark_drop(&buffer->unfinished);
        buffer->unfinished = emu_mark_end_of(stream);
    }
}

enum emu_status emu_transfer(struct emu_stream *stream, const struct emu_transfer *transfer,
                             bool blocking)
{
    if (!transfer->width || !transfer->rows) {
        return EMU_OK;
    }
    bool fill = transfer->pattern_size != 0;
    struct transfer_op plan = {.transfer = *transfer,
                               .to = locate(transfer, true),
                               .from = fill ? PAGEABLE : locate(transfer, false)};
    if (plan.to == INVALID || plan.from == INVALID ||
        (fill && (transfer->to.address | transfer->to.pitch) % transfer->pattern_size)) {
        return EMU_INVALID_VALUE;
    }
    if (stream->capture) {
        return submit(stream, &plan, false);
    }
    if (finishes_in_call(&plan, blocking)) {
        return submit_and_wait(stream, &plan);
    }
    struct emu_mark keeps_stream = emu_mark_end_of(stream);
    enum emu_status status = !fill && plan.from == PAGEABLE
                                 ? submit_from_pageable(stream, &plan, blocking)
                                 : submit(stream, &plan, false);
    if (status == EMU_OK && blocking) {
        note_unfinished(transfer->to.address, stream);
        note_unfinished(transfer->from.address, stream);
    }
    emu_mark_drop(&keeps_stream);
    return status;
}
