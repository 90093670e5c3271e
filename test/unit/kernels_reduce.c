/* The kernel that reduces, against plain C. */
#include "kernels_test.h"

#include <stdlib.h>

enum {
    /* Operands lie in slots, with at least this many bytes around each that must not change. */
    MARGIN = 32,
    MOST_BYTES = 3 * GPUIPC_TILE_SIZE,
    ROOM = 2 * GPUIPC_MOST_OPERANDS * (MOST_BYTES + 3 * MARGIN),
    FORMS = GPUIPC_REDUCE_EXCLUSIVE + 1
};

typedef enum {
    OUTPUTS_APART,
    OUTPUTS_IN_PLACE,
    /* Some outputs are missing, and the others are any inputs that the form allows. */
    OUTPUTS_MIXED,
    OUTPUT_KINDS
} outputs_t;

static const size_t alignments[] = {16, 8, 4, 2, 1};

/* The device's memory, and three pictures of it. */
static char *memory;
static char before[ROOM], wanted[ROOM], found[ROOM];

static size_t offset_of(uint64_t address)
{
    return address - (uintptr_t) memory;
}

/* Returns how many bytes of the memory the operands and their margins take. */
static size_t place_operands(gpuipc_reduction_t *job, size_t alignment, outputs_t outputs)
{
    size_t slot = (job->bytes + 3 * MARGIN) & ~(size_t) 15;
    uint64_t next = (uintptr_t) memory + MARGIN;
    for (uint32_t i = 0; i < job->count; i++, next += 2 * slot) {
        job->inputs[i] = next + random_bits() * alignment % 16;
        job->outputs[i] = next + slot + random_bits() * alignment % 16;
    }
    for (uint32_t i = 0; i < job->count; i++) {
        if (outputs == OUTPUTS_IN_PLACE) {
            job->outputs[i] = job->inputs[i];
        } else if (outputs == OUTPUTS_MIXED) {
            uint32_t input = job->form == GPUIPC_REDUCE_ALL ? job->count - 1 - i : i / 2;
            job->outputs[i] = i % 2 == 0 ? job->inputs[input] : 0;
        }
    }
    return 2 * slot * job->count;
}

static void fill_inputs(const gpuipc_reduction_t *job, size_t used)
{
    const plain_type_t *type = &plain_types[job->type];
    for (size_t i = 0; i < used; i++) {
        before[i] = (char) (i * 7 + (i >> 8));
    }
    for (uint32_t i = 0; i < job->count; i++) {
        for (size_t at = 0; at < job->bytes; at += type->size) {
            type->make(before + offset_of(job->inputs[i]) + at);
        }
    }
}

/* The bits of a NaN may differ, so a right element is wanted as it was found. Padding stays. */
static void check_output(const gpuipc_reduction_t *job, uint32_t i, size_t at, const char *result)
{
    const plain_type_t *type = &plain_types[job->type];
    if (job->outputs[i] == 0) {
        return;
    }
    size_t offset = offset_of(job->outputs[i]) + at;
    if (!type->alike(found + offset, result)) {
        FAIL("element %zu of output %u is wrong", at / type->size, i);
    }
    memcpy(wanted + offset, found + offset,
           job->bytes - at < type->size ? job->bytes - at : type->size);
    if (job->type == GPUIPC_TYPE_INT16_INT32) {
        memcpy(wanted + offset + 2, before + offset + 2, 2);
    } else if (at + 16 <= job->bytes &&
               (job->type == GPUIPC_TYPE_INT64_INT32 || job->type == GPUIPC_TYPE_DOUBLE_INT32)) {
        memcpy(wanted + offset + 12, before + offset + 12, 4);
    }
}

static void check_element(const gpuipc_reduction_t *job, size_t at)
{
    const plain_type_t *type = &plain_types[job->type];
    char up_to[GPUIPC_MOST_OPERANDS][16];
    for (uint32_t i = 0; i < job->count; i++) {
        memcpy(up_to[i], before + offset_of(job->inputs[i]) + at, type->size);
        if (i > 0) {
            type->combine(job->op, up_to[i - 1], up_to[i]);
        }
    }
    for (uint32_t i = 0; i < job->count; i++) {
        if (job->form != GPUIPC_REDUCE_EXCLUSIVE) {
            check_output(job, i, at, up_to[job->form == GPUIPC_REDUCE_ALL ? job->count - 1 : i]);
        } else if (i > 0) {
            check_output(job, i, at, up_to[i - 1]);
        }
    }
}

/* `job` has the op, the type, the form and the count. The operands get about `bytes` bytes. */
static void check_reduction(gpuipc_reduction_t job, size_t bytes, size_t alignment)
{
    const plain_type_t *type = &plain_types[job.type];
    outputs_t outputs = random_bits() % OUTPUT_KINDS;
    job.bytes =
        bytes / type->size * type->size + (random_bits() % 2 ? type->size : type->last_size);
    test_step("op %u on type %u in form %u: %u inputs of %zu bytes aligned to %zu, outputs %d",
              job.op, job.type, job.form, job.count, (size_t) job.bytes, alignment, outputs);
    size_t used = place_operands(&job, alignment, outputs);
    fill_inputs(&job, used);
    MUST(copy(memory, before, used, stream));
    MUST(launch(&kernels, GPUIPC_KERNEL_REDUCE, gpuipc_reduction_grid(&job), &job, stream));
    copy_now(found, memory, used);
    memcpy(wanted, before, used);
    for (size_t at = 0; at < job.bytes; at += type->size) {
        check_element(&job, at);
    }
    if (memcmp(found, wanted, used) != 0) {
        FAIL("a byte outside the outputs has changed");
    }
}

static void check_op_on_type(gpuipc_reduce_op_t op, gpuipc_reduce_type_t type)
{
    gpuipc_reduction_t job = {.op = op, .type = type};
    for (job.form = 0; job.form < FORMS; job.form++) {
        for (job.count = 1; job.count <= GPUIPC_MOST_OPERANDS; job.count++) {
            size_t alignment = random_bits() % 2 ? 16 : 1 << random_bits() % 4;
            check_reduction(job, random_bits() % 100, alignment);
        }
    }
    for (size_t i = 0; i < COUNT_OF(alignments); i++) {
        job.form = random_bits() % FORMS;
        job.count = 2 + random_bits() % 4;
        check_reduction(job, GPUIPC_TILE_SIZE + random_bits() % GPUIPC_TILE_SIZE, alignments[i]);
    }
}

/* The emulator faults on a load beyond an allocation, which no comparison could see. */
static void check_end_of_allocation(gpuipc_reduce_type_t type, gpuipc_reduce_op_t op, size_t bytes,
                                    size_t skew)
{
    test_step("type %d in %zu bytes that end an allocation, %zu bytes in", type, bytes, skew);
    char *input = NULL;
    MUST(allocate(skew + bytes, (void **) &input));
    copy_now(input + skew, before, bytes);
    gpuipc_reduction_t job = {.inputs = {(uintptr_t) input + skew},
                              .outputs = {(uintptr_t) memory},
                              .bytes = bytes,
                              .count = 1,
                              .op = op,
                              .type = type};
    MUST(launch(&kernels, GPUIPC_KERNEL_REDUCE, gpuipc_reduction_grid(&job), &job, stream));
    copy_now(found, memory, bytes);
    CHECK(memcmp(found, before, bytes) == 0);
    device->deallocate(input);
}

/* Only the first block of each row runs, to spare the emulator. The last one lies beyond 4 GiB. */
static void check_beyond_4_gib(void)
{
    test_step("an operand of more than 4 GiB");
    gpuipc_reduction_t job = {.bytes = (UINT64_C(5) << 30) + 1,
                              .count = 2,
                              .op = GPUIPC_OP_SUM,
                              .type = GPUIPC_TYPE_UINT8};
    char *operand = NULL;
    MUST(allocate(job.bytes, (void **) &operand));
    job.inputs[0] = job.inputs[1] = job.outputs[0] = (uintptr_t) operand;
    gpuipc_grid_t grid = gpuipc_reduction_grid(&job);
    uint64_t row_size = (uint64_t) grid.x * GPUIPC_TILE_SIZE;
    uint64_t last_row = (grid.y - 1) * row_size;
    CHECK_BETWEEN(job.bytes, last_row + GPUIPC_TILE_SIZE, last_row + row_size);
    CHECK_AT_LEAST(last_row, UINT64_C(1) << 32);
    memset(before, 21, GPUIPC_TILE_SIZE);
    memset(wanted, 42, GPUIPC_TILE_SIZE);
    copy_now(operand + last_row, before, GPUIPC_TILE_SIZE);
    MUST(launch(&kernels, GPUIPC_KERNEL_REDUCE, (gpuipc_grid_t){1, grid.y}, &job, stream));
    copy_now(found, operand + last_row, GPUIPC_TILE_SIZE);
    CHECK(memcmp(found, wanted, GPUIPC_TILE_SIZE) == 0);
    device->deallocate(operand);
}

void check_reduce(void)
{
    MUST(allocate(ROOM, (void **) &memory));
    for (gpuipc_reduce_type_t type = 0; type < COUNT_OF(plain_types); type++) {
        for (gpuipc_reduce_op_t op = 0; op <= GPUIPC_OP_MAXLOC; op++) {
            if (gpuipc_kernel_reduces(op, type)) {
                check_op_on_type(op, type);
            }
        }
    }
    const gpuipc_reduction_t widest = {.count = GPUIPC_MOST_OPERANDS, .type = GPUIPC_TYPE_FLOAT};
    for (size_t i = 0; i < COUNT_OF(alignments); i++) {
        size_t skew = alignments[i];
        check_reduction(widest, MOST_BYTES - sizeof(float), alignments[i]);
        check_end_of_allocation(GPUIPC_TYPE_INT8, GPUIPC_OP_LOR, GPUIPC_TILE_SIZE - 1, skew);
        check_end_of_allocation(GPUIPC_TYPE_INT32, GPUIPC_OP_LAND, GPUIPC_TILE_SIZE + 4, skew);
        check_end_of_allocation(GPUIPC_TYPE_INT64_INT32, GPUIPC_OP_MINLOC, 28, skew);
    }
    check_beyond_4_gib();
    device->deallocate(memory);
}
