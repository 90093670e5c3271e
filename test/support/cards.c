#include "cards.h"

#include "gpu_backend.h"

#include <stdlib.h>
#include <string.h>

int launched_rank(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (rank == NULL) {
        FAIL("mpirun did not start this process");
    }
    return (int) strtol(rank, NULL, 10);
}

void cards_show(const char *list)
{
    CHECK(setenv("CUDA_VISIBLE_DEVICES", list, 1) == 0);
    CHECK(setenv("HIP_VISIBLE_DEVICES", list, 1) == 0);
}

void test_start_on_cards(void)
{
    gpu_choose(launched_rank() % gpu_device_count());
    test_start_without_gpu();
}

bool open_mpi_uses(int device)
{
    const char *accelerator = getenv("OMPI_MCA_accelerator");
    return device == 0 && accelerator != NULL && strcmp(accelerator, "rocm") == 0;
}

bool cards_have_peer_access(int a, int b)
{
    const char *pairs = getenv("GPUIPC_EMULATOR_PEER_ACCESS");
    if (a == b || pairs == NULL || strcmp(pairs, "all") == 0) {
        return true;
    }
    for (char *end = NULL; strchr(pairs, '-') != NULL; pairs = end + (*end == ',')) {
        long first = strtol(pairs, &end, 10);
        long second = strtol(end + 1, &end, 10);
        if ((first == a && second == b) || (first == b && second == a)) {
            return true;
        }
    }
    return false;
}

uint64_t gpu_link_bytes(int from_card, int to_card)
{
    gpu_function_t function = gpu_backend_lookup("gpuipc_emulator_link_bytes");
    return ((uint64_t(*)(int, int)) function)(from_card, to_card);
}

void expect_between_cards(paths_t *paths, int from, gpu_kind_t source, int to, size_t size)
{
    if (from == to) {
        expect_messages(paths, 1, source, GPU_DEVICE, size);
    } else if (!cards_have_peer_access(from, to)) {
        paths->host_staged++;
    } else {
        expect_messages_across(paths, 1, source, size);
    }
}
