/*
 * Open MPI provides the memory allocation kind of our vendor, and not the other's. coll/gpuipc
 * declines a communicator on which a rank asserts host memory, and no other rank waits for that
 * one. The row asks for the kinds of both vendors.
 */
#include "support.h"

/* Large enough to cross nodes in slices. */
#define COUNT 300007

static void check_provided_kinds(void)
{
    MPI_Info info = MPI_INFO_NULL;
    char kinds[MPI_MAX_INFO_VAL + 1] = "";
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
#if OMPI_MAJOR_VERSION >= 6
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &(int){sizeof(kinds)}, kinds, &(int){0});
#endif
    MPI_Info_free(&info);
    test_step("the kinds \"%s\"", kinds);
    CHECK(strstr(kinds, gpu_is_hip() ? "rocm:device" : "cuda:device") != NULL);
    CHECK(strstr(kinds, gpu_is_hip() ? "cuda" : "rocm") == NULL);
}

static MPI_Comm open_communicator(bool asserts_host)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    if (asserts_host) {
        MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", "system");
    }
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

static void perform(collective_t collective, form_t form, MPI_Comm comm, gpu_kind_t kind)
{
    call_t call = call_of(collective, form, comm, kind, COUNT);
    call.reference = MPI_COMM_WORLD;
    call_open(&call);
    call_perform(&call);
    call_close(&call);
}

/* The program breaks its word, since only a device buffer shows whether the component looks. */
static void check_declined(bool asserts_host)
{
    MPI_Comm comm = open_communicator(asserts_host);
    for (form_t form = 0; form < FORM_COUNT; form++) {
        perform(BCAST, form, comm, GPU_DEVICE);
        check_call_counts(!asserts_host, 0, 0);
    }
    MPI_Comm_free(&comm);
}

static void check_one_rank_asserts(bool is_one_node)
{
    bool asserts_host = world_rank == world_size - 1;
    MPI_Comm comm = open_communicator(asserts_host);
    for (int turn = 0; turn < 2 * FORM_COUNT; turn++) {
        perform(ALLREDUCE, turn % FORM_COUNT, comm, asserts_host ? GPU_HOST : GPU_DEVICE);
        CHECK_EQUAL(counter_delta("coll_sliced_calls"), !is_one_node && turn > 0);
        if (is_one_node) {
            check_call_counts(0, !asserts_host, 0);
        }
    }
    MPI_Comm_free(&comm);
}

int main(void)
{
    MPI_Comm node = MPI_COMM_NULL;
    int neighbours = 0;
    test_start();
    test_skip_if(OMPI_MAJOR_VERSION < 6, "memory allocation kinds come with Open MPI 6.0");
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    operands_open();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    check_provided_kinds();
    check_one_rank_asserts(neighbours == world_size);
    /* Each takes the id that the one before has freed. */
    for (int turn = 0; turn < 3 && neighbours == world_size; turn++) {
        check_declined(turn == 1);
    }
    return test_finish();
}
