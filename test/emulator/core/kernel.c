#include "core/kernel.h"

#include "core/copy.h"
#include "core/handle.h"
#include "core/space.h"

#include "../../support/box_kernel.h"

#include <stdlib.h>
#include <string.h>

/* A module's functions are gpuipc's kernels, and then the tests' spinner and packer. */
enum {
    SPINNER = GPUIPC_KERNEL_COUNT,
    PACKER,
    FUNCTION_COUNT
};

enum {
    SPIN_POLL_NS = 200000,
    MOST_THREADS = 1024,
    MOST_BLOCKS_Y_OR_Z = 65535
};

/* gpuipc_test_spin(volatile uint32_t *flag, uint64_t max_ns) */
struct spinner {
    uint64_t flag;
    uint64_t max_ns;
};

static void spin(const void *data)
{
    const struct spinner *spinner = data;
    const uint32_t *flag = emu_pointer(spinner->flag);
    uint64_t start = emu_now_ns();
    while (!(flag && __atomic_load_n(flag, __ATOMIC_ACQUIRE)) &&
           emu_now_ns() - start < spinner->max_ns) {
        emu_sleep_ns(SPIN_POLL_NS);
    }
}

static enum emu_status submit_spinner(struct emu_stream *stream, void **parameters)
{
    struct spinner spinner;
    memcpy(&spinner.flag, parameters[0], sizeof spinner.flag);
    memcpy(&spinner.max_ns, parameters[1], sizeof spinner.max_ns);
    const struct emu_buffer *flag = emu_buffer_at(spinner.flag);
    if (spinner.flag && (!flag || flag->block)) {
        emu_say("gpuipc_test_spin cannot reach the memory that it was given");
        return EMU_INVALID_VALUE;
    }
    return emu_stream_call(stream, spin, &spinner, sizeof spinner);
}

static struct emu_side plane_of(gpu_box_side_t side, uint32_t plane)
{
    return (struct emu_side){side.address + plane * side.plane_pitch, side.row_pitch,
                             EMU_DEVICE_MEMORY};
}

/* The kernel of box_kernel.h, as a 2-D copy for each plane. */
static enum emu_status submit_packer(struct emu_stream *stream, struct emu_grid grid,
                                     const gpu_boxes_t *boxes)
{
    enum emu_status status = grid.blocks.y <= GPU_MOST_BOXES ? EMU_OK : EMU_INVALID_VALUE;
    for (uint32_t i = 0; status == EMU_OK && i < grid.blocks.y; i++) {
        const gpu_box_t *box = &boxes->boxes[i];
        uint64_t elements = (uint64_t) box->columns * box->rows * box->planes;
        if (elements > (uint64_t) grid.blocks.x * grid.threads.x ||
            (box->from.address | box->to.address) % box->element_size) {
            emu_say(BOX_KERNEL_NAME " has too few threads for box %u, or it is misaligned", i);
            return EMU_INVALID_VALUE;
        }
        for (uint32_t plane = 0; status == EMU_OK && plane < box->planes; plane++) {
            struct emu_transfer transfer = {.to = plane_of(box->to, plane),
                                            .from = plane_of(box->from, plane),
                                            .width = (size_t) box->columns * box->element_size,
                                            .rows = box->rows};
            status = emu_transfer(stream, &transfer, false);
        }
    }
    return status;
}

static const char *function_name(unsigned index)
{
    if (index == PACKER) {
        return BOX_KERNEL_NAME;
    }
    return index == SPINNER ? "gpuipc_test_spin" : gpuipc_kernel_name(index);
}

struct function {
    unsigned index;
    struct emu_context *context;
    bool loaded;
};

struct module {
    struct emu_context *context;
    char *source;
    uintptr_t functions[FUNCTION_COUNT];
};

static const struct emu_kind function_kind = {free};

static void destroy_module(void *object)
{
    struct module *module = object;
    for (unsigned i = 0; i < FUNCTION_COUNT; i++) {
        emu_handle_destroy(&function_kind, module->functions[i]);
    }
    free(module->source);
    free(module);
}

static const struct emu_kind module_kind = {destroy_module};

uintptr_t emu_module_load(struct emu_context *context, const char *source)
{
    struct module *module = emu_new(sizeof *module);
    module->context = context;
    if (source) {
        size_t size = strlen(source) + 1;
        module->source = memcpy(emu_new(size), source, size);
    }
    return emu_handle_new(&module_kind, module, context);
}

enum emu_status emu_module_unload(uintptr_t module)
{
    const struct module *found = emu_handle_find(&module_kind, module);
    if (found) {
        emu_queue_drain(found->context);
    }
    return emu_handle_destroy(&module_kind, module);
}

enum emu_status emu_module_function(uintptr_t module, const char *name, uintptr_t *function)
{
    struct module *found = emu_handle_find(&module_kind, module);
    if (!found) {
        return EMU_INVALID_HANDLE;
    }
    if (found->source && !strstr(found->source, name)) {
        return EMU_NOT_FOUND;
    }
    for (unsigned i = 0; i < FUNCTION_COUNT; i++) {
        if (strcmp(function_name(i), name) != 0) {
            continue;
        }
        if (!found->functions[i]) {
            struct function *made = emu_new(sizeof *made);
            *made = (struct function){i, found->context, false};
            found->functions[i] = emu_handle_new(&function_kind, made, NULL);
        }
        *function = found->functions[i];
        return EMU_OK;
    }
    emu_say("only gpuipc's own kernels can run here, and %s is none of them", name);
    return EMU_NOT_FOUND;
}

static bool is_possible(struct emu_grid grid)
{
    struct emu_extent blocks = grid.blocks;
    uint64_t threads = (uint64_t) grid.threads.x * grid.threads.y * grid.threads.z;
    return blocks.x && blocks.y && blocks.z && blocks.x <= INT32_MAX &&
           blocks.y <= MOST_BLOCKS_Y_OR_Z && blocks.z <= MOST_BLOCKS_Y_OR_Z && threads &&
           threads <= MOST_THREADS;
}

enum emu_status emu_kernel_launch(uintptr_t function, struct emu_stream *stream,
                                  struct emu_grid grid, void **parameters)
{
    struct function *found = emu_handle_find(&function_kind, function);
    if (!found || found->context != stream->context) {
        return EMU_INVALID_HANDLE;
    }
    if (!parameters || !is_possible(grid)) {
        return EMU_INVALID_VALUE;
    }
    unsigned index = found->index;
    if (!found->loaded && !stream->capture) {
        uintptr_t handle = stream->handle;
        found->loaded = true;
        emu_context_stall(found->context);
        if (!emu_stream_find(handle)) {
            return EMU_INVALID_HANDLE;
        }
    }
    if (index == PACKER) {
        return submit_packer(stream, grid, parameters[0]);
    }
    return index == SPINNER ? submit_spinner(stream, parameters)
                            : emu_grid_submit(stream, index, grid, parameters[0]);
}
