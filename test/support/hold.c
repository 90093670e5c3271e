#include "hold.h"

#include "gpu_backend.h"
#include "messages.h"

void hold_copies(size_t least_bytes, double seconds)
{
    gpu_function_t hold = gpu_backend_lookup("gpuipc_emulator_hold");
    ((void (*)(size_t, uint64_t)) hold)(least_bytes, (uint64_t) (seconds * 1e9));
}

static int held_streams(void)
{
    return ((int (*)(void)) gpu_backend_lookup("gpuipc_emulator_held_streams"))();
}

bool hold_has_copy(void)
{
    return held_streams() > 0;
}

bool hold_await_streams(int count, double seconds)
{
    double end = seconds_now() + seconds;
    while (held_streams() < count && seconds_now() < end) {
        progress_for(0);
    }
    return held_streams() >= count;
}

bool hold_next_copy(MPI_Request *request, double seconds)
{
    double end = seconds_now() + seconds;
    hold_copies(0, seconds);
    while (seconds_now() < end) {
        int complete = 0;
        MPI_Test(request, &complete, MPI_STATUS_IGNORE);
        CHECK(!complete || seconds_now() >= end);
        if (hold_has_copy()) {
            return true;
        }
    }
    return false;
}

void hold_end(void)
{
    hold_copies(0, 0);
}
