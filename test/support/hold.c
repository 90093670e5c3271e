#include "hold.h"

#include "gpu_backend.h"

static void hold_for(double seconds)
{
    ((void (*)(uint64_t)) gpu_backend_lookup("gpuipc_emulator_hold"))((uint64_t) (seconds * 1e9));
}

bool hold_has_copy(void)
{
    return ((bool (*)(void)) gpu_backend_lookup("gpuipc_emulator_is_holding"))();
}

bool hold_next_copy(MPI_Request *request, double seconds)
{
    double end = seconds_now() + seconds;
    hold_for(seconds);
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
    hold_for(0);
}
