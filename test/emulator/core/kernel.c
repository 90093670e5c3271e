#include "core/kernel.h"

#include "core/copy.h"
#include "core/handle.h"
#include "core/space.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARAMETERS = 4,
    SPIN_POLL_NS = 200000
};

/* A twin stands for the whole grid. Either it has `run`, and each parameter is 64 bits wide; or it
 * has `queue`, which turns the parameters into work of the stream. */
struct twin {
    const char *name;
    size_t parameter_count;
    bool (*accepts)(const uint64_t *parameters);
    void (*run)(const void *parameters);
    enum emu_status (*queue)(struct emu_stream *stream, void **parameters);
};

static bool spin_accepts(const uint64_t *parameters)
{
    const struct emu_buffer *flag = emu_buffer_at(parameters[0]);
    return !parameters[0] || (flag && !flag->block);
}

/* gpuipc_test_spin(volatile uint32_t *flag, uint64_t max_ns) */
static void spin(const void *data)
{
    const uint64_t *parameters = data;
    const uint32_t *flag = emu_pointer(parameters[0]);
    uint64_t start = emu_now_ns();
    while (!(flag && __atomic_load_n(flag, __ATOMIC_ACQUIRE)) &&
           emu_now_ns() - start < parameters[1]) {
        emu_sleep_ns(SPIN_POLL_NS);
    }
}

/* Unlike a copy, a kernel cannot see another context's allocations. */
static bool kernel_reaches(const struct emu_stream *stream, uint64_t address)
{
    const struct emu_buffer *buffer = emu_buffer_at(address);
    return buffer && (!buffer->context || buffer->context == stream->context);
}

/* gpuipc_copy_many(struct { uint32_t count, width; struct { uint64_t to, from, size; } [64]; }) */
static enum emu_status copy_many(struct emu_stream *stream, void **parameters)
{
    const uint32_t *count = parameters[0];
    const uint64_t *entry = (const uint64_t *) parameters[0] + 1;
    enum emu_status status = EMU_OK;
    for (uint32_t i = 0; i < *count && status == EMU_OK; i++, entry += 3) {
        if (!kernel_reaches(stream, entry[0]) || !kernel_reaches(stream, entry[1])) {
            emu_die("gpuipc_copy_many was given memory that its context cannot reach");
        }
        const struct emu_transfer copy = {.to = {entry[0], entry[2], EMU_DEVICE_MEMORY},
                                          .from = {entry[1], entry[2], EMU_DEVICE_MEMORY},
                                          .width = entry[2],
                                          .rows = 1};
        status = emu_transfer(stream, &copy, false);
    }
    return status;
}

/* gpuipc_copy_pieces(struct { uint64_t table, packed; uint32_t count, lanes, scatters; }). The
 * table is pinned, and has `count` of struct { uint64_t address; uint32_t offset, size; }. */
static enum emu_status copy_pieces(struct emu_stream *stream, void **parameters)
{
    const struct {
        uint64_t table, packed;
        uint32_t count, lanes, scatters;
    } *job = parameters[0];
    const struct {
        uint64_t address;
        uint32_t offset, size;
    } *pieces = emu_pointer(job->table);
    if (!emu_buffer_at(job->table) || !emu_buffer_at(job->packed)) {
        emu_die("gpuipc_copy_pieces was given host memory that is not pinned");
    }
    enum emu_status status = EMU_OK;
    for (uint32_t i = 0; i < job->count && status == EMU_OK; i++) {
        if (!kernel_reaches(stream, pieces[i].address)) {
            emu_die("gpuipc_copy_pieces was given memory that its context cannot reach");
        }
        const struct emu_side scattered = {pieces[i].address, pieces[i].size, EMU_ANY_MEMORY};
        const struct emu_side packed = {job->packed + pieces[i].offset, pieces[i].size,
                                        EMU_ANY_MEMORY};
        const struct emu_transfer copy = {.to = job->scatters ? scattered : packed,
                                          .from = job->scatters ? packed : scattered,
                                          .width = pieces[i].size,
                                          .rows = 1};
        status = emu_transfer(stream, &copy, false);
    }
    return status;
}

static const struct twin twins[] = {
    {"gpuipc_test_spin", 2, spin_accepts, spin, NULL},
    {"gpuipc_copy_many", 0, NULL, NULL, copy_many},
    {"gpuipc_copy_pieces", 0, NULL, NULL, copy_pieces},
};

struct function {
    const struct twin *twin;
    struct emu_context *context;
    bool loaded;
};

struct module {
    struct emu_context *context;
    char *source;
    uintptr_t functions[EMU_COUNT(twins)];
};

static const struct emu_kind function_kind = {free};

static void destroy_module(void *object)
{
    struct module *module = object;
    for (size_t i = 0; i < EMU_COUNT(twins); i++) {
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
    for (size_t i = 0; i < EMU_COUNT(twins); i++) {
        if (strcmp(twins[i].name, name) != 0) {
            continue;
        }
        if (!found->functions[i]) {
            struct function *made = emu_new(sizeof *made);
            *made = (struct function){&twins[i], found->context, false};
            found->functions[i] = emu_handle_new(&function_kind, made, NULL);
        }
        *function = found->functions[i];
        return EMU_OK;
    }
    emu_say("device code cannot run here, and the kernel %s has no host twin", name);
    return EMU_NOT_FOUND;
}

enum emu_status emu_kernel_launch(uintptr_t function, struct emu_stream *stream, void **parameters)
{
    struct function *found = emu_handle_find(&function_kind, function);
    if (!found || found->context != stream->context) {
        return EMU_INVALID_HANDLE;
    }
    if (!parameters) {
        return EMU_INVALID_VALUE;
    }
    const struct twin *twin = found->twin;
    uint64_t values[MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < twin->parameter_count; i++) {
        memcpy(&values[i], parameters[i], sizeof values[i]);
    }
    if (twin->accepts && !twin->accepts(values)) {
        emu_say("the host twin of %s cannot reach the memory that it was given", twin->name);
        return EMU_INVALID_VALUE;
    }
    if (!found->loaded && !stream->capture) {
        uintptr_t handle = stream->handle;
        found->loaded = true;
        emu_context_stall(found->context);
        if (!emu_stream_find(handle)) {
            return EMU_INVALID_HANDLE;
        }
    }
    return twin->queue ? twin->queue(stream, parameters)
                       : emu_stream_call(stream, twin->run, values, sizeof values);
}
