#include "hip/entry.h"

#include "core/capture.h"
#include "core/faults.h"

#include <stdlib.h>

static _Thread_local int current_device;

static struct emu_context *use_device(int device)
{
    struct emu_context *context = emu_primary(device);
    return context->active ? context : emu_primary_retain(device);
}

/* Any call starts the runtime. */
static enum emu_status start(void)
{
    const char *visible = getenv("HIP_VISIBLE_DEVICES");
    return emu_driver_start(visible ? visible : getenv("CUDA_VISIBLE_DEVICES"));
}

struct call call_enter(const char *function, const void *caller, unsigned needs)
{
    static const struct emu_error_names errors = {result_named, hipErrorUnknown};
    struct call call = {.result = (hipError_t) emu_count_call(function, caller, &errors),
                        .device = current_device};
    if (call.result != hipSuccess) {
        return call;
    }
    enum emu_status status = start();
    if (status == EMU_OK) {
        emu_lock();
        call.locked = true;
    }
    if (status == EMU_OK && (needs & NEEDS_DEVICE)) {
        call.context = use_device(call.device);
        status = emu_context_check(call.context);
    }
    if (status == EMU_OK && (needs & UNSAFE_IN_CAPTURE)) {
        status = emu_capture_forbid_unsafe();
    }
    call.result = result_of(status);
    return call;
}

/* That of the HSA runtime beneath HIP, which refuses every question until it has been started. */
EMU_EXPORT int hsa_system_get_info(int attribute, void *value);
int hsa_system_get_info(int attribute, void *value)
{
    enum {
        NOT_INITIALIZED = 0x100B,
        INVALID_ARGUMENT = 0x1001
    };
    if (emu_driver_state() != EMU_OK) {
        return NOT_INITIALIZED;
    }
    if (attribute == 0) {
        *(uint16_t *) value = 1;
    }
    return attribute == 0 ? 0 : INVALID_ARGUMENT;
}

void call_leave(const struct call *call)
{
    if (call->locked) {
        emu_unlock();
    }
}

void call_choose_device(int device)
{
    current_device = device;
}

hipError_t call_find_stream(struct call *call, hipStream_t handle)
{
    call->stream =
        handle ? emu_stream_find((uintptr_t) handle) : use_device(call->device)->default_stream;
    return call->stream ? hipSuccess : hipErrorContextIsDestroyed;
}

hipError_t call_admit_work(struct call *call, hipStream_t handle)
{
    TRY(call_find_stream(call, handle));
    return result_of(emu_stream_admit(call->stream));
}
