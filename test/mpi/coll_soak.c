/* Memory is level over as many communicators as the argument says, each with a collective. */
#include "support.h"

#define WARM_UP 500
/* Less than 64 bytes for each of 10,000 communicators. */
#define SLACK (512 * KIB)

static void use_communicators(call_t *call, size_t count)
{
    counters_mark();
    for (size_t i = 0; i < count; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &call->comm);
        call->form = i % FORM_COUNT;
        call_start(call);
        call_wait(call);
        if (call->form == PERSISTENT) {
            MPI_Request_free(&call->request);
        }
        MPI_Comm_free(&call->comm);
    }
    call_check(call);
    check_call_counts(count, 0, 0);
}

int main(int argc, char **argv)
{
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    operands_open();
    CHECK(argc == 2);
    call_t call = call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, 4);
    call_open(&call);
    call_load(&call);
    use_communicators(&call, WARM_UP);
    size_t private_bytes = process_private_bytes();
    size_t shared_bytes = process_shared_bytes();
    size_t descriptors = process_descriptor_count();
    size_t segment_bytes = test_parameter("inbox_size", 512 * KIB) * world_size;

    use_communicators(&call, strtoul(argv[1], NULL, 10));
    CHECK_AT_MOST(process_private_bytes(), private_bytes + SLACK);
    CHECK_AT_MOST(process_shared_bytes(), shared_bytes + segment_bytes);
    CHECK_EQUAL(process_descriptor_count(), descriptors);
    call_close(&call);
    return test_finish();
}
