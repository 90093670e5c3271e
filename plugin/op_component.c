#include "op_component.h"

#include "compat/ompi_abi.h"
#include "runtime.h"

#include "util/size.h"

/* Above those that use the processor's vector units, so that they end up below us. */
#define PRIORITY 90
/* Bounds the host memory of one reduction. */
#define PIECE_SIZE GPUIPC_MIB

/* One for each predefined operation. Each is a user of the runtime: 4.1 never closes a component
 * of this framework, but it does destroy the modules. */
typedef struct {
    ompi_op_base_module_t super;
    ompi_op_base_op_fns_t below;
} module_t;

_Thread_local bool gpuipc_operands_are_on_host;

/* Its header would bring in those of the one-sided framework. */
extern opal_pointer_array_t ompi_mpi_windows;

static bool usable;

/* An accumulate may arrive during a collective's progress. The first window is MPI_WIN_NULL. */
static bool operands_were_seen(void)
{
    return gpuipc_operands_are_on_host && ompi_mpi_windows.size - ompi_mpi_windows.number_free <= 1;
}

static void reduce_below(const module_t *module, const void *in, void *inout, int count,
                         ompi_datatype_t *type)
{
    int slot = ompi_op_ddt_map[type->id];
    module->below.fns[slot](in, inout, &count, &type, module->below.modules[slot]);
}

/* Out of line, so that a reduction on the host does not pay for its frame. */
__attribute__((noinline)) static void reduce_through_host(const module_t *module, const char *in,
                                                          char *inout, size_t count,
                                                          ompi_datatype_t *type)
{
    gpuipc_sync_copies_t *copies = &gpuipc_runtime.engine->sync_copies;
    size_t extent = (size_t) (type->super.ub - type->super.lb);
    size_t piece = gpuipc_min(count, PIECE_SIZE / extent);
    char *in_copy =
        gpuipc_is_on_device(in) ? gpuipc_must_allocate(copies->gpus->env, piece * extent) : NULL;
    char *inout_copy =
        gpuipc_is_on_device(inout) ? gpuipc_must_allocate(copies->gpus->env, piece * extent) : NULL;
    for (size_t done = 0; done < count; done += piece) {
        size_t elements = gpuipc_min(piece, count - done);
        /* The padding after the last pair of a value and an index may lie outside the buffer. */
        size_t size = (elements - 1) * extent + (size_t) type->super.true_ub;
        const char *source = in + done * extent;
        char *target = inout + done * extent;
        if (in_copy != NULL) {
            gpuipc_sync_copy(copies, NULL, in_copy, source, size);
        }
        if (inout_copy != NULL) {
            gpuipc_sync_copy(copies, NULL, inout_copy, target, size);
        }
        reduce_below(module, in_copy != NULL ? in_copy : source,
                     inout_copy != NULL ? inout_copy : target, (int) elements, type);
        if (inout_copy != NULL) {
            gpuipc_sync_copy(copies, NULL, target, inout_copy, size);
        }
    }
    gpuipc_sync_copies_finish(copies);
    free(in_copy);
    free(inout_copy);
}

/* Even with a derived type, `count` is of the one predefined type that it is made of. */
// NOLINTNEXTLINE(readability-non-const-parameter): the type is Open MPI's.
static void reduce(const void *in, void *inout, int *count, ompi_datatype_t **datatype,
                   ompi_op_base_module_t *base)
{
    const module_t *module = (const module_t *) base;
    ompi_datatype_t *type = ompi_datatype_is_predefined(*datatype)
                                ? *datatype
                                : ompi_datatype_get_single_predefined_type_from_args(*datatype);
    if (!operands_were_seen() && *count > 0 && gpuipc_driver_has_started() &&
        (gpuipc_is_on_device(in) || gpuipc_is_on_device(inout))) {
        reduce_through_host(module, in, inout, (size_t) *count, type);
    } else {
        reduce_below(module, in, inout, *count, type);
    }
}

/*
 * Open MPI refuses an operation whose empty slots were filled. The functions of three buffers are
 * left alone: only collectives use them, and 5.0 releases the wrong module when it replaces one.
 */
static int module_enable(ompi_op_base_module_t *base, ompi_op_t *op)
{
    module_t *module = (module_t *) base;
    for (int slot = 0; slot < OMPI_OP_BASE_TYPE_MAX; slot++) {
        if (op->o_func.intrinsic.fns[slot] != NULL) {
            module->below.fns[slot] = op->o_func.intrinsic.fns[slot];
            module->below.modules[slot] = op->o_func.intrinsic.modules[slot];
            OBJ_RETAIN(module->below.modules[slot]);
            base->opm_fns[slot] = reduce;
        }
    }
    return OMPI_SUCCESS;
}

static void module_construct(module_t *module)
{
    module->super.opm_enable = module_enable;
    module->below = (ompi_op_base_op_fns_t){0};
}

static void module_destruct(module_t *module)
{
    for (int slot = 0; slot < OMPI_OP_BASE_TYPE_MAX; slot++) {
        if (module->below.modules[slot] != NULL) {
            OBJ_RELEASE(module->below.modules[slot]);
        }
    }
    gpuipc_runtime_release();
}

static OBJ_CLASS_INSTANCE(module_t, ompi_op_base_module_t, module_construct, module_destruct);

/* Where the runtime cannot start, the other components say why. */
static ompi_op_base_module_t *component_op_query(ompi_op_t *op, int *priority)
{
    (void) op;
    usable = usable && gpuipc_runtime_acquire(NULL);
    if (!usable) {
        return NULL;
    }
    module_t *module = OBJ_NEW(module_t);
    if (module == NULL) {
        gpuipc_runtime_release();
        return NULL;
    }
    *priority = PRIORITY;
    return &module->super;
}

static int component_init_query(bool progress_threads, bool mpi_threads)
{
    (void) progress_threads;
    (void) mpi_threads;
    usable = gpuipc_runtime_configure();
    if (usable && !gpuipc_ompi_abi_check()) {
        usable = false;
        if (opal_process_info.my_local_rank == 0) {
            gpuipc_log(&gpuipc_runtime.env.report, GPUIPC_LOG_ALWAYS,
                       "accumulates on device memory are left to Open MPI: %s", gpuipc_error());
        }
    }
    return usable ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

static int component_register(void)
{
    return gpuipc_runtime_register() ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

__attribute__((visibility("default"))) ompi_op_base_component_t mca_op_gpuipc_component = {
    .opc_version = {OMPI_OP_BASE_VERSION_1_0_0, .mca_component_name = "gpuipc",
                    MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                          OMPI_RELEASE_VERSION),
                    .mca_register_component_params = component_register},
    .opc_init_query = component_init_query,
    .opc_op_query = component_op_query,
};
