/*
 * The kernels, launched through the device table of the vendor that the argument names: each puts
 * every byte where it belongs and writes nothing else. kernels.sh chooses the driver.
 *
 *   kernels VENDOR [--times]     With --times it prints how long loading and large sums take
 * instead.
 */
#include "kernels/copy.h"
#include "kernels/linger.h"
#include "kernels_test.h"
#include "gpu/layout.h"
#include "util/thread.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROOM = 1 << 20,
    MOST_PIECES = 1025
};

/* Memory that a kernel reaches, with what it should hold. */
typedef struct {
    char *address;
    char wanted[ROOM];
} area_t;

const gpuipc_device_t *device;
gpuipc_kernels_t kernels;
void *stream;
static area_t source, target, pinned;
static gpuipc_piece_t *table;

void copy_now(void *to, const void *from, size_t size)
{
    MUST(copy(to, from, size, stream));
    MUST(stream_wait(stream));
}

uint32_t random_bits(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t) (state >> 32);
}

static void fill(area_t *area)
{
    for (size_t i = 0; i < ROOM; i++) {
        area->wanted[i] = (char) (random_bits() >> 24);
    }
    copy_now(area->address, area->wanted, ROOM);
}

static void check_area(const area_t *area)
{
    static char found[ROOM];
    copy_now(found, area->address, ROOM);
    for (size_t i = 0; i < ROOM; i++) {
        if (found[i] != area->wanted[i]) {
            FAIL("byte %zu is wrong", i);
        }
    }
}

/* The sizes run from the longest down to a few bytes, and the targets start at every alignment. */
static void check_copy_many(uint32_t count, uint32_t width, size_t skew)
{
    test_step("%u copies of %u blocks each, %zu bytes apart", count, width, skew);
    gpuipc_batch_t batch = {.count = count, .width = width};
    size_t stride = (ROOM / count) & ~(size_t) 15;
    fill(&target);
    for (uint32_t i = 0; i < count; i++) {
        size_t to = i * stride + (i + 3) % 17;
        size_t size = ((stride - 64) >> i % 16) + i / 16;
        batch.entries[i] = (gpuipc_batch_entry_t){.to = (uintptr_t) target.address + to,
                                                  .from = (uintptr_t) source.address + to + skew,
                                                  .size = size};
        memcpy(target.wanted + to, source.wanted + to + skew, size);
    }
    MUST(launch(&kernels, GPUIPC_KERNEL_COPY_MANY, gpuipc_batch_grid(&batch), &batch, stream));
    check_area(&target);
}

/* All addresses and sizes are multiples of `unit`. The pieces lie in falling order, with gaps. */
static void check_copy_pieces(uint32_t count, uint32_t threads, uint32_t unit, bool scatters)
{
    test_step("%s %u pieces in units of %u bytes, %u threads each",
              scatters ? "scattering" : "gathering", count, unit, threads);
    gpuipc_pieces_t job = {.table = (uintptr_t) table,
                           .packed = (uintptr_t) pinned.address,
                           .count = count,
                           .threads_per_piece = threads,
                           .scatters = scatters};
    fill(&target);
    fill(&pinned);
    /* The table has one piece more, which the kernel must leave alone. */
    for (uint32_t i = 0, offset = 0; i <= count; i++) {
        size_t place = (size_t) (count - i) * 1000 + i % 5 * unit;
        uint32_t size = (1 + i * 37 % (512 / unit)) * unit;
        table[i] = (gpuipc_piece_t){(uintptr_t) target.address + place, offset, size};
        if (i < count && scatters) {
            memcpy(target.wanted + place, pinned.wanted + offset, size);
        } else if (i < count) {
            memcpy(pinned.wanted + offset, target.wanted + place, size);
        }
        offset += size;
    }
    MUST(launch(&kernels, GPUIPC_KERNEL_COPY_PIECES, gpuipc_pieces_grid(&job), &job, stream));
    check_area(&target);
    check_area(&pinned);
}

/* A layout of 120 * `block` bytes, and where each of its bytes lies from the first. */
static gpuipc_layout_t random_layout(size_t block, size_t unit, int64_t *places)
{
    static const uint32_t counts[] = {2, 3, 4, 5};
    gpuipc_layout_t layout = gpuipc_layout_of_block(block);
    size_t bytes = block;
    int64_t reach = (int64_t) block;
    for (size_t i = 0; i < block; i++) {
        places[i] = (int64_t) i;
    }
    for (uint32_t level = 0, turn = random_bits(); level < COUNT_OF(counts); level++) {
        uint32_t count = counts[(level + turn) % COUNT_OF(counts)];
        int64_t step = reach + (int64_t) (random_bits() % 3 * unit);
        int64_t stride = random_bits() % 4 == 0 ? -step : step;
        for (size_t i = bytes; i < bytes * count; i++) {
            places[i] = places[i - bytes] + stride;
        }
        CHECK(gpuipc_layout_repeat(&layout, count, stride));
        bytes *= count;
        reach = step * count;
    }
    return layout;
}

/* Each copy takes a part of its bytes, between two layouts of its own. */
static void check_copy_layouts(uint32_t count, size_t unit, size_t block, uint32_t width)
{
    static int64_t places[2][120 * 7 * 16];
    test_step("%u copies between layouts, in blocks of %zu bytes", count, block);
    gpuipc_layout_copies_t job = {0};
    fill(&target);
    for (uint32_t i = 0; i < count; i++) {
        size_t middle = (2 * i + 1) * (ROOM / 2 / GPUIPC_MOST_LAYOUT_COPIES) + unit;
        size_t first = random_bits() % 50 * unit;
        gpuipc_layout_copy_t copy = {
            .sides = {{(uintptr_t) source.address + middle, random_layout(block, unit, places[0])},
                      {(uintptr_t) target.address + middle, random_layout(block, unit, places[1])}},
            .first = first,
            .bytes = 120 * block - first - random_bits() % 50 * unit};
        gpuipc_layout_copies_add(&job, &copy);
        for (size_t byte = first; byte < first + copy.bytes; byte++) {
            target.wanted[(int64_t) middle + places[1][byte]] =
                source.wanted[(int64_t) middle + places[0][byte]];
        }
    }
    job.width = width > 0 ? width : job.width;
    MUST(launch(&kernels, GPUIPC_KERNEL_COPY_LAYOUTS, gpuipc_layout_copies_grid(&job), &job,
                stream));
    check_area(&target);
}

static void check_copies(void)
{
    static const size_t skews[] = {0, 1, 2, 4, 8, 16};
    static const uint32_t units[] = {1, 4, 8};
    fill(&source);
    for (size_t i = 0; i < COUNT_OF(skews); i++) {
        check_copy_many(1, 1, skews[i]);
        check_copy_many(3, 5, skews[i]);
        check_copy_many(GPUIPC_BATCH_MAX, 2, skews[i]);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(units); i++) {
        check_copy_pieces(1, 4, units[i / 2], i % 2);
        check_copy_pieces(GPUIPC_KERNEL_THREADS, 2, units[i / 2], i % 2);
        check_copy_pieces(MOST_PIECES, 1, units[i / 2], i % 2);
        check_copy_pieces(MOST_PIECES, 32, units[i / 2], i % 2);
    }
    for (size_t unit = 1; unit <= 16; unit *= 2) {
        check_copy_layouts(1, unit, unit, 0);
        check_copy_layouts(GPUIPC_MOST_LAYOUT_COPIES, unit, 7 * unit, 0);
        check_copy_layouts(3, unit, 7 * unit, 1);
    }
    check_area(&source);
}

/* Any load or store would be at an address near 0, and fault. */
static void launch_each_with_zeroes(void)
{
#define ARGUMENT(constant, function, type) type function;
    static union {
        GPUIPC_KERNELS(ARGUMENT)
    } zeroes;
    for (gpuipc_kernel_t kernel = 0; kernel < GPUIPC_KERNEL_COUNT; kernel++) {
        test_step("%s with an argument of zeroes", gpuipc_kernel_name(kernel));
        MUST(launch(&kernels, kernel, (gpuipc_grid_t){1, 1}, &zeroes, stream));
        MUST(stream_wait(stream));
    }
}

int main(int argc, char **argv)
{
    test_start();
    bool times = argc == 3 && strcmp(argv[2], "--times") == 0;
    const gpuipc_vendor_t *vendor = argc == 2 || times ? gpuipc_vendor_named(argv[1]) : NULL;
    CHECK(vendor != NULL);
    gpuipc_driver_info_t driver;
    device = gpuipc_vendor_load(vendor);
    if (device == NULL || device->start(&driver) != GPUIPC_OK) {
        test_skip(gpuipc_error());
    }
    void *context = NULL;
    gpuipc_scope_t scope;
    MUST(primary_context(0, &context));
    MUST(enter(context, &scope));
    MUST(stream_create(&stream));
    MUST(allocate(ROOM, (void **) &source.address));
    MUST(allocate(ROOM, (void **) &target.address));
    MUST(allocate_pinned(ROOM, (void **) &pinned.address));
    MUST(allocate_pinned((MOST_PIECES + 1) * sizeof(*table), (void **) &table));
    uint64_t start = gpuipc_now();
    MUST(kernels_load(&kernels));
    launch_each_with_zeroes();
    if (times) {
        printf("Loading and first launches: %.1f ms\n", (double) (gpuipc_now() - start) / 1e6);
        time_reduce();
    } else {
        check_copies();
        check_reduce();
    }
    device->kernels_unload(&kernels);
    MUST(leave(&scope));
    return EXIT_SUCCESS;
}
