/*
 * A struct of fields in several allocations travels on MPI_BOTTOM. The argument says whether those
 * that are all on the device must be packed.
 */
#include "support.h"

#if OMPI_MAJOR_VERSION == 4
#    include <mpi-ext.h>
#    define ALLTOALLW_INIT MPIX_Alltoallw_init
#else
#    define ALLTOALLW_INIT MPI_Alltoallw_init
#endif

enum {
    FIELDS = 3
};

typedef struct {
    int count;
    strided_t fields[FIELDS];
    MPI_Datatype type;
} record_t;

static record_t make_record(const gpu_kind_t *kinds, int count, size_t blocks)
{
    record_t record = {.count = count};
    MPI_Aint addresses[FIELDS];
    MPI_Datatype types[FIELDS];
    for (int i = 0; i < count; i++) {
        record.fields[i] = strided_alloc(kinds[i], blocks, 8 << i, false);
        types[i] = record.fields[i].type;
        MPI_Get_address(record.fields[i].buffer.data, &addresses[i]);
    }
    MPI_Type_create_struct(count, (int[]){1, 1, 1}, addresses, types, &record.type);
    MPI_Type_commit(&record.type);
    return record;
}

static void pass(const gpu_kind_t *kinds, int count, size_t blocks, bool broadcasts)
{
    record_t record = make_record(kinds, count, blocks);
    uint64_t turn = next_turns(FIELDS);
    test_step("%d fields of %zu blocks, the first in %s memory", count, blocks,
              gpu_kind_name(kinds[0]));
    for (int i = 0; i < count && world_rank == 0; i++) {
        strided_fill(record.fields[i], seed_of(turn + i, 0));
    }
    counters_mark();
    if (broadcasts) {
        MPI_Bcast(MPI_BOTTOM, 1, record.type, 0, MPI_COMM_WORLD);
    } else if (world_rank == 0) {
        MPI_Send(MPI_BOTTOM, 1, record.type, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(MPI_BOTTOM, 1, record.type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < count; i++) {
        CHECK(strided_holds(record.fields[i], seed_of(turn + i, 0), record.fields[i].size));
        strided_free(record.fields[i]);
    }
    MPI_Type_free(&record.type);
}

/* Each block's type has its address, the rank's own included. */
static void check_all_to_all(bool persistent)
{
    gpu_buffer_t sides[] = {gpu_alloc(GPU_DEVICE, 2 * KIB), gpu_alloc(GPU_DEVICE, 2 * KIB)};
    MPI_Datatype types[2][2];
    uint64_t turn = next_turns(2);
    test_step("an all-to-all");
    for (int i = 0; i < 4; i++) {
        gpu_buffer_t block = gpu_slice(sides[i / 2], i % 2 * KIB, KIB);
        MPI_Aint address = 0;
        gpu_fill(block, i < 2 ? seed_of(turn + i, world_rank) : 0);
        MPI_Get_address(block.data, &address);
        MPI_Type_create_hindexed_block(1, KIB, &address, MPI_BYTE, &types[i / 2][i % 2]);
        MPI_Type_commit(&types[i / 2][i % 2]);
    }
    const int ones[] = {1, 1};
    const int zeroes[] = {0, 0};
    MPI_Request request = MPI_REQUEST_NULL;
    if (persistent) {
        ALLTOALLW_INIT(MPI_BOTTOM, ones, zeroes, types[0], MPI_BOTTOM, ones, zeroes, types[1],
                       MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    } else {
        MPI_Alltoallw(MPI_BOTTOM, ones, zeroes, types[0], MPI_BOTTOM, ones, zeroes, types[1],
                      MPI_COMM_WORLD);
    }
    for (int i = 0; i < 4; i++) {
        MPI_Type_free(&types[i / 2][i % 2]);
    }
    if (persistent) {
        MPI_Start(&request);
        wait_all(1, &request);
        MPI_Request_free(&request);
    }
    for (int from = 0; from < 2; from++) {
        CHECK_DATA(gpu_slice(sides[1], from * KIB, KIB), seed_of(turn + world_rank, from));
    }
}

/* The fields lie in several allocations, so the call is passed, and Open MPI copies the root's. */
static void check_gather(const gpu_kind_t *kinds)
{
    record_t record = make_record(kinds, FIELDS, 20);
    int size = 0;
    uint64_t turn = next_turns(FIELDS);
    MPI_Type_size(record.type, &size);
    gpu_buffer_t all = gpu_alloc(GPU_HOST, 2 * (size_t) size);
    test_step("a gather");
    for (int i = 0; i < FIELDS; i++) {
        strided_fill(record.fields[i], seed_of(turn + i, world_rank));
    }
    MPI_Gather(MPI_BOTTOM, 1, record.type, all.data, size, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (size_t i = 0, at = 0; i < 2 * (size_t) FIELDS && world_rank == 0; i++) {
        size_t bytes = record.fields[i % FIELDS].size;
        CHECK_DATA(gpu_slice(all, at, bytes), seed_of(turn + i % FIELDS, (int) (i / FIELDS)));
        at += bytes;
    }
}

int main(int argc, char **argv)
{
    static const gpu_kind_t on_device[] = {GPU_DEVICE, GPU_POOL, GPU_DEVICE};
    static const gpu_kind_t mixed[] = {GPU_HOST, GPU_DEVICE, GPU_HOST};
    static const size_t sizes[] = {1, 20, 5000};
    test_start();
    CHECK(argc == 2);
    bool packs = strcmp(argv[1], "packed") == 0 && gpu_runs_our_kernels();
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t blocks = sizes[i / 2];
        pass(on_device, 1, blocks, i % 2);
        pass(on_device, FIELDS, blocks, i % 2);
        CHECK_EQUAL(counter_delta("packed_sends") + counter_delta("packed_receives") > 0,
                    packs && blocks > 1);
        pass(mixed, FIELDS, blocks, i % 2);
        CHECK_EQUAL(counter_delta("packed_sends") + counter_delta("packed_receives"), 0);
    }
    check_all_to_all(false);
    check_all_to_all(true);
    check_gather(on_device);
    return test_finish();
}
